"""Prints docs/commands.md from the commands' own options. A test fails while that page is out of date."""

import inspect

import click

from gpurun.cli.commands import gpurun

INTRODUCTION = """# Commands

With a matrix as the first argument, the command is `run`. Whatever follows `--` goes to pytest. `-h` shows the usual
options of a command, and `--help` shows them all. An option that would have no effect is refused.
"""


def page() -> str:
    lines, options = [INTRODUCTION], dict[tuple[str, str, str], list[str]]()
    for name, command in gpurun.commands.items():
        context = click.Context(command, info_name=f"gpurun {name}")
        usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
        lines += [
            f"## {name}\n",
            f"`{usage}`\n",
            inspect.cleandoc(command.help),
            f"\n```sh\ngpurun {command.example}\n```\n",
        ]
        for option in (one for one in command.params if hasattr(one, "section") and not one.hidden):
            spelling, text = option.get_help_record(context)
            options.setdefault((option.section, spelling, text.removesuffix("  [required]")), []).append(name)
    lines.append("## Options")
    for heading in dict.fromkeys(section for section, _, _ in options):
        lines += [f"\n### {heading}\n", "| option | commands | meaning |", "|---|---|---|"]
        rows = (
            (f"`{spelling}`", ", ".join(names), text)
            for (section, spelling, text), names in options.items()
            if section == heading
        )
        lines += ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows]
    return "\n".join(lines)


if __name__ == "__main__":
    print(page())
