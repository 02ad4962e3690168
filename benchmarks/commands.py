"""What the commands cost a user, from start to exit."""

from benchmarks.measure import Setting, command, markdown

METHOD = """## Commands

Wall time, and the peak resident memory of all processes together, on simulated data. Each demo starts from an
empty workspace. Short commands count the best of three runs.
"""


def run(setting: Setting) -> str:
    strips, grid, out = (setting.scratch / name for name in ("strips.csv", "grid.csv", "out.csv"))
    setting.run("sample", "strip-width", "--rows", 1000, "--seed", 1, "-o", strips)
    setting.run("sample", "coal-thickness", "--part", "grid", "--rows", 1_000_000, "-o", grid)
    costs = {
        "`demo strip-width`": command(setting.scratch / "other", "demo", "strip-width"),
        "`demo`, all four": setting.run("demo"),
        "`map`, a million traces": setting.run("map", "coal-thickness", grid, "-o", setting.scratch / "maps"),
    }
    short = {
        "`--help`": ["--help"],
        "`check`, 1,000 strips": ["check", "strip-width", strips],
        "`predict`, 1,000 strips": ["predict", "strip-width", strips, "-o", out],
    }
    for name, arguments in short.items():
        costs[name] = min((setting.run(*arguments) for _ in range(3)), key=lambda cost: cost.seconds)
    rows = [{"command": name, "seconds": cost.seconds, "MB": cost.megabytes} for name, cost in costs.items()]
    return f"{METHOD}\n{markdown(rows)}"
