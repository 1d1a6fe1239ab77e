"""The commands, and the groups of them that share flags."""

COMMANDS = {
    "init": "Read the project, and write the config that it needs.",
    "run": "Build stacks, run the tests in each, and report.",
    "debug": "Run one test in a column's environment, on the terminal, with pdb at the failure.",
    "report": "Merge results folders and JUnit files into one report.",
    "repro": "Rebuild someone's environment from a paste or from results.",
    "pack": "Put a column into one file for `repro`.",
    "snapshot": "Describe an environment that torchmatrix did not make, for `repro`.",
    "bisect": "Find the torch version at which a test or a script changed.",
    "list": "Show the columns that the stacks, releases, axes, targets and hosts make, and the targets there are.",
    "doctor": "Say what this machine can run, and the fix for what it cannot.",
    "lock": "Resolve stacks, and write their locks into the project.",
    "build": "Build stacks, and run the checks that need no GPU.",
    "shell": "Open a shell in a stack, or run the command after `--`.",
    "clean": "Remove the images, venvs and caches that torchmatrix made.",
}

RUN = ("run",)
REPRO = ("repro",)
BISECT = ("bisect",)
DEBUG = ("debug",)
INIT = ("init",)
RUNNING_TESTS = ("run", "bisect")
TAKING_SUITES = (*RUNNING_TESTS, "shell")
TAKING_TARGETS = (*TAKING_SUITES, "debug", "list", "build")
USING_A_DEVICE = (*TAKING_SUITES, "repro", "debug")
USING_A_RUNTIME = (*USING_A_DEVICE, "doctor", "build")
USING_A_PROJECT = (*USING_A_RUNTIME, "pack", "list", "lock", "clean", "init")
TAKING_STACKS = ("run", "list", "doctor", "lock", "build", "shell")
