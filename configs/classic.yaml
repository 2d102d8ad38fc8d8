# The published method with its example values. It edits SKILL.md alone, and accepts any edit whose summed score is
# higher, so read the verdict before you trust its finalist: see docs/statistics.md.
search:
  policy: classic
runner:
  command: claude -p
  skill_dir: .claude/skills
optimization:
  trial_timeout: 1800
  runs_per_task: 2
skillopt:
  model: vertex_ai/claude-opus-4-6
  max_iterations: 3
  reflection_minibatch_size: 2
  pass_traces_to_reflection: true
scoring:                    # findings_weight is 0 under classic: the published score is the dimensions' alone
  quality_weight: 0.75
  static_weight: 0.25
judge:
  model: openai/gpt-4o
quality_dimensions:
  task_completion: {weight: 3.0, definition: Everything that the task asks for is done.}
  correctness: {weight: 3.0, definition: Claims and results are right and cover the expected findings.}
  reasoning_quality: {weight: 2.0, definition: Conclusions follow from evidence that the agent gathered.}
  tool_mastery: {weight: 1.0, definition: "The right tools are used, with sound arguments."}
  efficiency: {weight: 1.0, definition: No step is wasted or repeated.}
  communication: {weight: 1.0, definition: "The answer is clear, ordered and as short as it can be."}
# To choose the splits yourself, name the tasks of evals.json here. `test` tasks are the validation set.
# task_suite:
#   - {name: pod-crash-loop, split: train}
#   - {name: slow-checkout, split: test}
