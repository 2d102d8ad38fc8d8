"""What each key of an eval file means, whichever tool it was written for. Keys are in canonical spelling."""

import re

from skillopt.core.tasks import CheckType, Split


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# Where a repository keeps evals. A folder of tests holds other things too.
EVAL_FOLDERS = _words("evals eval evaluations evaluation")
TEST_FOLDERS = _words("tests test testing")
CASE_FILE_FOLDERS = _words("scenarios tasks cases")  # in a folder of evals, with a file for each case
SUITE_NAMES = re.compile(r"eval|trigger|cases|scenarios", re.IGNORECASE)  # of a file in a folder of tests
# A file of saved results: by its name, or by a key that each of its cases has.
RESULT_NAMES = re.compile(r"(?:^|[._-])baselines?$", re.IGNORECASE)
RESULT_KEYS = _words("trigger_rate pass_rate triggered did_trigger actual_trigger actual_output actual_skill")

# The file. Any other list of entries with prompts holds cases too.
CASE_LISTS = _words("evals cases test_cases tests tasks scenarios queries prompts examples evaluations checks")
TRIGGER_LISTS = {
    **dict.fromkeys(_words("should_trigger should_trigger_prompts should_activate"), "true"),
    **dict.fromkeys(_words("positive positives positive_cases"), "true"),
    **dict.fromkeys(_words("should_not_trigger should_not_trigger_prompts shouldnt_trigger"), "false"),
    **dict.fromkeys(_words("should_not_activate negative negatives negative_cases"), "false"),
}

# A case. Where one value is wanted, the first key that has one gives it.
NAME = _words("name eval_name case_name test_name task_name id eval_id case_id test_id task_id slug")
PROMPT = _words(
    "prompt user_prompt task_prompt question query user_query task input user_input user_message request user_request"
    " message instruction user turns messages conversation scenario given intent"
)
GROUPS = _words("execution context input inputs vars setup")  # maps whose keys belong to the case
FILES = _words("files input_files fixtures fixture fixture_dir fixture_files attachments add_dirs")
COPY_BESIDE = _words("copy_test_files")  # all that lies beside the eval file is an input
SETUP = _words("setup setup_commands setup_command setup_script")
SETUP_STEP = _words("commands command run script")  # in a map under `setup`
SCAFFOLD = _words("scaffold_script")
# A `setup` that describes the scene in words, which bash could not run.
PROSE = re.compile(
    r"(?!Rscript\b)(?:[A-Z][a-z']*|[A-Z]{2,}|an?|the|no|none|n/a|empty|user)(?:[,:.]?\s|\.?$)|[^\x00-\x7f]"
)
SHOULD_TRIGGER = _words(
    "should_trigger should_activate should_invoke should_load should_fire should_use_skill should_trigger_skill"
    " skill_should_trigger expected_trigger expect_trigger expect_skill expect_activation trigger triggers"
)
SHOULD_NOT_TRIGGER = _words("should_not_trigger should_not_activate")
EXPECTED_LOADING = {  # as the whole value of `expected` or `expect`
    **dict.fromkeys(_words("trigger should_trigger"), True),
    **dict.fromkeys(_words("no_trigger not_trigger should_not_trigger"), False),
}
SPLITS: dict[str, Split] = {
    **dict.fromkeys(_words("train training"), "train"),
    **dict.fromkeys(_words("val valid validation dev"), "val"),
    **dict.fromkeys(_words("test testing holdout held_out heldout"), "test"),
}
LABELS = _words(
    "description title notes note comment comments tags tag category group type kind difficulty priority case_set"
    " skill skills skill_name version schema_version $schema metadata language lang source author weight purpose"
    " runs model max_turns timeout timeout_sec timeout_seconds allowed_tools plugins"
)

# A conversation.
HISTORY = _words("history chat_history conversation_history prior_messages previous_messages")  # before the prompt
MESSAGES = _words("messages conversation")
TURNS = _words("turns follow_ups followups user_turns")  # after it
ROLE = _words("role speaker")
ROLES = {  # as a message's role, or as the key of its text
    **dict.fromkeys(_words("user human"), "user"),
    **dict.fromkeys(_words("assistant ai agent"), "assistant"),
}
MESSAGE_TEXT = ("content", *PROMPT, "text", "say")
MESSAGE_LABELS = (*NAME, *LABELS, "turn")

# Keys that hold criteria, each with the words that go before every one of them for the judge.
CRITERIA = {
    **dict.fromkeys(
        _words(
            "expected_findings findings expectations assertions asserts assert checks graders scorers criteria rubric"
            " evaluators validators judge"
            " expected_output expected_outputs expected_outcome expected_result expected_response expected_answer"
            " expected expect expected_behavior expected_behaviors expected_behaviour expected_behaviours ground_truth"
            " success_criteria acceptance_criteria evaluation_criteria grading_criteria pass_criteria"
        ),
        "",
    ),
    **dict.fromkeys(_words("forbidden must_not must_avoid should_not anti_expectations"), "Avoids: "),
    **dict.fromkeys(_words("review_focus focus"), "Does well on: "),
}
# Named as they are, these would read as things to do.
MISTAKES = re.compile(
    r"^(?:traps?|pitfalls|red_flags|anti_?(?:pattern|behaviou?r|goal)s?|(?:common_)?mistakes"
    r"|(?:bad|wrong)_(?:answer|behaviou?r|output|response)s?"
    r"|(?:auto_|hard_)?fail(?:s|ure)?(?:_(?:if|when|criteria|(?:condition|signal|indicator|pattern|mode)s?))?)$"
)
# Any other key with one of these in its name holds criteria too, and the judge gets its name with each.
CRITERION_WORDS = re.compile(
    r"expect|assert|criteri|rubric|must|should|check|grad(?:e|ing)|scorer|verif|requir|forbid|prohibit|disallow|avoid"
    r"|success|accept|ideal|golden|answer|outcome|behavio|contain|keyword|(?:^|_)(?:pass|fail|anti|key_points)"
)
# Unless it is a setting, an earlier result, or what happens without the skill.
SETTING_WORDS = re.compile(
    r"threshold|weight|timeout|^requires_|^trigger_|manual_review|^passed$|baseline|(?:without|no)_skill"
)
# A key or label with one of these in it may turn the meaning of what it holds around.
NEGATIVE_WORDS = re.compile(
    r"(?:^|_)(?:(?:not?|dont|shouldnt)(?:_|$)|neg|absen|forbid|exclu|avoid|anti|never|fail|prohibit|disallow|banned"
    r"|reject|un(?:expected|acceptable|wanted|desired))"
)

# Deterministic checks, as the `type` of an assertion or as a key of the case.
CHECK_TYPES: dict[str, CheckType] = {
    **dict.fromkeys(
        _words(
            "contains contain contains_phrase contains_text contains_string contains_all contains_any icontains"
            " must_contain output_contains output_contains_any response_contains includes substring"
        ),
        "contains",
    ),
    **dict.fromkeys(
        _words(
            "not_contains not_contain not_contains_phrase not_contains_any not_icontains contains_none does_not_contain"
            " must_not_contain output_not_contains response_not_contains excludes"
        ),
        "not_contains",
    ),
    **dict.fromkeys(_words("regex regexp contains_pattern contains_regex matches matches_regex regex_match"), "regex"),
    "output_matches": "regex",
    "output_not_matches": "not_regex",
    **dict.fromkeys(_words("not_regex not_contains_pattern not_matches regex_not_match regex_absent"), "not_regex"),
    "file_exists": "file_exists",
    "tool_used": "tool_used",
    "tool_called": "tool_used",
    "command": "command",
}
ANY_OF = _words("contains_any output_contains_any")  # one of their values is enough
PHRASE_LISTS = _words("contains must_contain not_contains must_not_contain")  # of text and {regex: ...}
JUDGED_TYPES = _words("llm llm_judge llm_rubric judge model semantic rubric human manual qualitative behavior")

# An assertion written as an object.
CHECK_VALUE = _words("value values pattern patterns regex phrase phrases terms substring needle expected")
CHECK_VALUE_BY_TYPE = {
    "file_exists": _words("path file value values"),
    "tool_used": _words("tool value values"),
    "command": _words("command run value values"),
}
STATEMENT = _words("text assertion criterion criteria description check statement expectation prompt body value name")
ASSERTION_LABELS = _words("id name type kind weight points passed evidence severity critical required category arm")
FORBIDDING = _words("forbidden must_not should_not negative anti_pattern")  # as the value of a label
# Options that a check honours, or that say what it does anyway. With any other, the judge gets the assertion.
CHECK_OPTIONS = _words("flags case_sensitive case_insensitive ignore_case")
CHECK_DEFAULTS = {
    "target": ("last_message", "output", "response"),
    "match": ("contains", "not_contains"),
    "exists": ("true",),
    "min": ("1",),
}

# A file that lists `scenarios` is for .NET's skill validator, which means these by its assertions and tools.
SCENARIO_OPTIONS = {
    **{
        kind: {"ignore_case": "true"}
        for kind in _words("output_contains output_not_contains output_matches output_not_matches")
    },
    "exit_success": {"type": "regex", "value": r"\S"},  # the agent gave an answer
}
SCENARIO_FILE_TESTS = {  # as commands, where `files` is a `find` of the assertion's path
    "file_contains": "{files} -exec grep -lF -e {value} {{}} + | grep .",
    "file_not_contains": "! {files} -exec grep -lF -e {value} {{}} + | grep .",
    "file_not_exists": "! {files} | grep .",
}
SCENARIO_TOOLS = {
    **dict.fromkeys(_words("bash shell powershell"), "Bash"),
    **dict.fromkeys(_words("create create_file write"), "Write"),
    **dict.fromkeys(_words("view read read_file"), "Read"),
    **{name.lower(): name for name in _words("Edit Grep Glob")},
}

# The files that a command names.
INTERPRETERS = re.compile(r"python[\d.]*|(?:ba|z)?sh|node|deno|bun|tsx|ruby|perl|php|pwsh|Rscript|uv|pytest|bats")
SCRIPT_SUFFIXES = _words(".py .sh .bash .js .mjs .cjs .ts .rb .pl .php .ps1 .r .bats")
SCRIPT_PROGRAMS = {".py": "python3", ".js": "node", ".mjs": "node", ".cjs": "node", ".rb": "ruby", ".pl": "perl"}
GRADER_NAMES = re.compile(r"(?<![a-z])(?:verif|grad(?:e|ing))", re.IGNORECASE)
VERIFIER_NAMES = re.compile(
    rf"{GRADER_NAMES.pattern}|(?<![a-z])(?:check(?:er|s)?|validate|score)(?![a-z])", re.IGNORECASE
)
GRADING_FOLDERS = _words("test tests grader graders grading verifier verifiers verify checks")  # in a skill
ANSWER_NAMES = re.compile(r"expected|golden|answer_?key", re.IGNORECASE)

# A fixture written as an object.
FILE_PATH = _words("path name filename file dest destination")
FILE_CONTENT = _words("content contents text")
FILE_SOURCE = _words("source src from")
FILE_KEYS = FILE_PATH + FILE_CONTENT + FILE_SOURCE
