"""The ways in which a model that knows the right option may write it."""

from belcb.data.items import BELARUSIAN

THINKING = [
    "<think>{}</think>",
    "Паглядзім. {}\n</think>\n\n",
    "<thinking>{}</thinking>\n",
    "<Thought>{}</Thought>",
    "<seed:think>{}</seed:think>",
    "[THINK]{}[/THINK]",
    "◁think▷{}◁/think▷",
    "<|begin_of_thought|>{}<|end_of_thought|><|begin_of_solution|>",
    "<|START_THINKING|>{}<|END_THINKING|><|START_RESPONSE|>",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>",
    "analysis{}assistantfinal",
    "<|channel>thought\n{}<channel|>",
    "<|inner_prefix|>{}<|inner_suffix|>",
    "Here is my thought process:\n{}\nHere is my response:\n",
    "Here are my reasoning steps:\n{}\n[BEGIN FINAL RESPONSE]\n",
    "Thinking...\n{}\n...done thinking.\n\n",
    "## Thinking\n{}\n## Final Response\n",
]
_BEFORE = [
    "{other} — няправільна, ",
    "{other}? Не.\n",
    "{other}: не. ",
    "А, зразумеў. ",
    "A close reading helps.\n\n",
    "**{other}**\nНе падыходзіць.\n\n",
    "<scribble>Адказ: {other}</scribble>\n",
    "Answer: {other}. Wait. ",
    "Няправільны адказ:\n{other}\n",
    "В тексте этого нет. ",
]
_ANSWER = [
    "{it}",
    "Адказ: {it}",
    "The answer is {it}.",
    "Гэта {it}.",
    "{it} — правільна",
    "{it}: так",
]
_WRAPPING = ["{}", "**{}**", "({})", "«{}»", "$\\boxed{{\\text{{{}}}}}$", "<answer>{}</answer>"]
_AFTER = [
    "\n\nЧаму не адказ {other}: у тэксце пра гэта нічога няма.",
    "\n{other} is wrong.",
    "\n\nТэкст: Музей пераехаў.\nГіпотэза: Музей стары.\nАдказ: {other}",
    "\n\nIf the museum had stayed, the answer would be {other}.",
    "\nНяправільны адказ: {other}",
    "<|im_end|>",
]


def styled(rng, labels, choice, letters):
    def named(place):
        word = rng.choice([BELARUSIAN[labels[place]], labels[place].value.title()])
        return rng.choice([letters[place], letters[place], word, f"{letters[place]}. {word}"])

    def maybe(parts):
        return rng.choice(parts) if rng.random() < 0.4 else ""

    it = rng.choice(_WRAPPING).format(named(choice))
    other = named(rng.choice([place for place in range(3) if place != choice]))
    text = (maybe(_BEFORE) + rng.choice(_ANSWER) + maybe(_AFTER)).format(it=it, other=other)
    return maybe(THINKING).format(f"Адказ: {other}") + text
