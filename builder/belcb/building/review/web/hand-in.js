// A hand-in is one person's answers to one page, as they stand, each with its time.
// review/page.py reads what `encode` writes.

const MARKER = "BELCB";
const NO_ANSWER = { label: 0, unnatural: false, comment: "", time: 0 }; // Labels count from 1.

// As in the import: a label is a vote, and so is calling the item unnatural.
const isVote = (answer) => Boolean(answer.label || answer.unnatural);

// Texts that each fit one message, and can each be read alone. `form` is the page's data.
function handInTexts(form, reviewer, { answers, revision }) {
  const text = (slice, part, parts) => encode(form, answers, slice, { reviewer, revision, part, parts });
  const mostParts = form.items.length;
  const slices = [];
  for (let place = 0; place < answers.length; place++) {
    const last = slices[slices.length - 1];
    const longer = last && { first: last.first, end: place + 1 };
    if (longer && text(longer, mostParts, mostParts).length <= form.maxText) last.end = longer.end;
    else slices.push({ first: place, end: place + 1 });
  }
  return slices.map((slice, index) => text(slice, index + 1, slices.length));
}

function encode(form, answers, { first, end }, heading) {
  const { format, page, rated, buttons } = form;
  const record = { format_version: format, page, rated, ...heading, first, marks: "", ages: [], comments: {} };
  for (let place = first; place < end; place++) {
    const { label, unnatural, comment, time } = answers[place] ?? NO_ANSWER;
    record.marks += (label + (buttons + 1) * unnatural).toString(36);
    record.ages.push(time ? heading.revision - time : null);
    if (comment.trim()) record.comments[place] = comment.replace(/[\p{Cc}\p{Cs}]/gu, " ").trim();
  }
  const bytes = new TextEncoder().encode(JSON.stringify(record));
  const digits = hex(bytes) + crc32(bytes).toString(16).padStart(8, "0");
  const body = digits.match(/.{1,32}/g).join(" ");
  return `Belarusian CB, ${heading.reviewer}, ${heading.part}/${heading.parts}: ${MARKER} BEGIN ${body} ${MARKER} END`;
}

function crc32(bytes) {
  let crc = -1;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc >>> 0;
}
