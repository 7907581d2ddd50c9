name: Belarusian CB
description: Does a Belarusian text entail a hypothesis, contradict it, or neither?
evaluation_framework: inspect-ai
tasks:
- id: "core"
  config: "core"
  split: test
  field_spec: {input: prompt, target: answer}
  solvers: [{name: generate}]
  scorers: [{name: pattern, args: {pattern: "(?m)\\A\\W*(?:(?i:\u0430\u0434\u043a\u0430\u0437|answer)\\W+)?(A|B|C)(?:[.)] \\w+)?[^\\w\\n?]*$", ignore_case: false}}]
- id: "words"
  config: "words"
  split: test
  field_spec: {input: prompt, target: answer}
  solvers: [{name: generate}]
  scorers: [{name: pattern, args: {pattern: "(?m)\\A\\W*(?:(?i:\u0430\u0434\u043a\u0430\u0437|answer)\\W+)?(A|B|C)(?:[.)] \\w+)?[^\\w\\n?]*$", ignore_case: false}}]
- id: "frames"
  config: "frames"
  split: test
  field_spec: {input: prompt, target: answer}
  solvers: [{name: generate}]
  scorers: [{name: pattern, args: {pattern: "(?m)\\A\\W*(?:(?i:\u0430\u0434\u043a\u0430\u0437|answer)\\W+)?(A|B|C)(?:[.)] \\w+)?[^\\w\\n?]*$", ignore_case: false}}]
- id: "core-en"
  config: "core-en"
  split: test
  field_spec: {input: prompt, target: answer}
  solvers: [{name: generate}]
  scorers: [{name: pattern, args: {pattern: "(?m)\\A\\W*(?:(?i:\u0430\u0434\u043a\u0430\u0437|answer)\\W+)?(A|B|C)(?:[.)] \\w+)?[^\\w\\n?]*$", ignore_case: false}}]
- id: "words-en"
  config: "words-en"
  split: test
  field_spec: {input: prompt, target: answer}
  solvers: [{name: generate}]
  scorers: [{name: pattern, args: {pattern: "(?m)\\A\\W*(?:(?i:\u0430\u0434\u043a\u0430\u0437|answer)\\W+)?(A|B|C)(?:[.)] \\w+)?[^\\w\\n?]*$", ignore_case: false}}]
- id: "frames-en"
  config: "frames-en"
  split: test
  field_spec: {input: prompt, target: answer}
  solvers: [{name: generate}]
  scorers: [{name: pattern, args: {pattern: "(?m)\\A\\W*(?:(?i:\u0430\u0434\u043a\u0430\u0437|answer)\\W+)?(A|B|C)(?:[.)] \\w+)?[^\\w\\n?]*$", ignore_case: false}}]
- id: "core-be-latn"
  config: "core-be-latn"
  split: test
  field_spec: {input: prompt, target: answer}
  solvers: [{name: generate}]
  scorers: [{name: pattern, args: {pattern: "(?m)\\A\\W*(?:(?i:\u0430\u0434\u043a\u0430\u0437|answer)\\W+)?(A|B|C)(?:[.)] \\w+)?[^\\w\\n?]*$", ignore_case: false}}]
- id: "words-be-latn"
  config: "words-be-latn"
  split: test
  field_spec: {input: prompt, target: answer}
  solvers: [{name: generate}]
  scorers: [{name: pattern, args: {pattern: "(?m)\\A\\W*(?:(?i:\u0430\u0434\u043a\u0430\u0437|answer)\\W+)?(A|B|C)(?:[.)] \\w+)?[^\\w\\n?]*$", ignore_case: false}}]
- id: "frames-be-latn"
  config: "frames-be-latn"
  split: test
  field_spec: {input: prompt, target: answer}
  solvers: [{name: generate}]
  scorers: [{name: pattern, args: {pattern: "(?m)\\A\\W*(?:(?i:\u0430\u0434\u043a\u0430\u0437|answer)\\W+)?(A|B|C)(?:[.)] \\w+)?[^\\w\\n?]*$", ignore_case: false}}]
- id: "words-ru"
  config: "words-ru"
  split: test
  field_spec: {input: prompt, target: answer}
  solvers: [{name: generate}]
  scorers: [{name: pattern, args: {pattern: "(?m)\\A\\W*(?:(?i:\u0430\u0434\u043a\u0430\u0437|answer)\\W+)?(A|B|C)(?:[.)] \\w+)?[^\\w\\n?]*$", ignore_case: false}}]
