# Every setting, at its default. Paths are relative to this file. Override any one with --set farm.slots=16.

skill:                      # a skill's folder, or the file to tune, if none is given on the command line
target:                     # skill, instructions, subagent or prompt; by default from the path: see docs/targets.md
evals:                      # the tasks; by default those in the evals/ folder beside the file to tune
project_root:               # each trial works in a clean copy of this folder; by default an empty one

runner:
  agent: claude             # claude: the Claude CLI. chat: one request through litellm, with no tools
  model: sonnet             # claude: what the CLI takes after --model. chat: a litellm name, such as openai/gpt-4o
  api_base:                 # a gateway or server; by default the provider's own, or ANTHROPIC_BASE_URL for claude
  # For the chat agent alone:
  max_tokens:               # the longest reply; one that is cut there is graded as it stands
  temperature:              # from 0 to 2; by default the provider's
  # For the claude agent alone:
  command: claude -p        # SkillOpt adds its own flags
  skill_dir: .claude/skills # where skills live in the project
  tools: [Read, Write, Edit, Glob, Grep, Bash, Skill]
  max_turns: 50             # an agent that needs more scores 0
  invoke: auto              # auto: the agent decides whether to load the skill; force: it starts with /name
  sandbox: auto             # auto, bubblewrap, builtin or none: see docs/sandbox.md
  network: none             # for the agent's shell: none, all, or a list of domains
  env: {}                   # NAME: value; with no value, it comes from your environment and is kept secret
  mounts: []                # folders that the agent may read
  mcp_config:               # a file of MCP servers, as for the CLI's --mcp-config
  setup:                    # a shell command that installs what the skill needs, once per node: see docs/programs.md
  may_lack: []              # programs, modules, files, variables or `network` whose lack does not stop a search
  surroundings: true        # a skill gets its plugin, its siblings, the files that it links to and its tools
  user_model:               # plays a task's `user`; by default claude-cli/sonnet, or the chat agent's own model

optimization:
  trial_timeout: 1800       # seconds; an agent that is still working then scores 0
  runs_per_task:            # eval and classic: 2. race: 1, and more multiplies the trials for each edit. compare: follows the budget. gate: 1

skillopt:                   # the model that reads the feedback and proposes edits
  model: claude-cli/sonnet  # claude-cli/<model>, or any litellm name; if left out under chat, runner.model
  api_base:
  max_iterations:           # classic: 3. race: rounds, by default until the budget or the gains run out
  reflection_minibatch_size: # tasks that one proposal is made from; by default the policy chooses
  pass_traces_to_reflection: true
  edit:                     # globs of what may be changed or created; by default Markdown, but no licence or changelog
  guidance: ""              # what every edit must respect, or where to look

judge:
  model: claude-cli/sonnet  # as above, or none to grade by checks alone
  api_base:

# The whole rubric. Each dimension is scored from 1 to 5, and may say what earns each score:
#   criteria: {1: Names no cause., 3: Names the cause., 5: Names the cause and quotes the evidence.}
quality_dimensions:
  task_completion:
    weight: 3
    definition: Everything that the task asks for is done.
  correctness:
    weight: 3
    definition: Claims and results are right and cover the expected findings.
  reasoning_quality:
    weight: 2
    definition: Conclusions follow from evidence that the agent gathered.
  tool_mastery:
    weight: 1
    definition: The right tools are used, with sound arguments.
  efficiency:
    weight: 1
    definition: No step is wasted or repeated.
  communication:
    weight: 1
    definition: The answer is clear, ordered and as short as it can be.

scoring:
  findings_weight:          # the share of a judged score that comes from findings met: 0.75, or 0 under classic or
                            # with a rubric other than the one above. 0 scores by the dimensions alone.
  checks_weight: 0.5        # the checks' share of quality, in a task that is also judged
  quality_weight: 0.75      # these two blend quality with the static score: see docs/statistics.md
  static_weight: 0.25

task_suite: []              # [{name, prompt, split}], joined to the evals by name; split is train, val or test

search:
  goal: better              # or shorter, as with --goal
  policy: race              # race or classic
  seed: 0
  width:                    # race's proposals per round; by default follows farm.slots when the run first starts
  stop_at_ceiling: true     # race stops after its baseline if that meets every finding and check

shorter:                    # globs of sections, by heading, by file or as "file: heading"; see docs/shorter.md
  keep: []                  # never cut
  may_cut: []               # may be cut even if no task tests them, or they are about safety

verdict:
  margin: 0.05              # the loss of quality that a shorter version must be proven to stay under

budget:                     # see docs/budget.md
  max_usd: 20               # agent, judge and reflection together
  max_trials:
  trial_usd:                # what one agent may spend; by default $1, or an eighth of a cap under $8

farm:
  slots:                    # trials at once; by default 8 on one machine, and every slot of a cluster
  judges:                   # traces judged at once; by default as many as slots

mlflow:
  tracking_uri:             # by default SQLite in the store; a server's address; or none
  experiment:               # by default the skill's name
