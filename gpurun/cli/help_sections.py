"""--help lists commands and options under headings, by task. -h lists only those that most people need."""

import inspect
from typing import Any

import click

_IS_BRIEF = "gpurun.brief"


class SectionedOption(click.Option):
    def __init__(self, *args: Any, section: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.section = section


class SectionedCommand(click.Command):
    def __init__(self, *args: Any, section: str = "", usual: str = "", example: str = "", **kwargs: Any) -> None:
        """`usual` has the options for -h. Without any, it shows all."""
        super().__init__(*args, **kwargs)
        self.section, self._usual, self.example = section, usual.split(), example
        self.epilog = self.epilog or f"\b\nExample: gpurun {example}"
        click.help_option("-h", help="Show the usual options.", callback=_show_briefly)(self)

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if not (self._usual and ctx.meta.get(_IS_BRIEF)):
            return super().format_help(ctx, formatter)
        self.format_usage(ctx, formatter)
        formatter.write(f"\n  {summary(self)}\n")
        options = {name: one for one in self.params for name in one.opts}
        _write(formatter, [("Usual options", options[name].get_help_record(ctx)) for name in self._usual])
        self.format_epilog(ctx, formatter)
        return formatter.write(f"\n  `{ctx.command_path} --help` has all the options.")

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = (one for one in self.get_params(ctx) if isinstance(one, click.Option))
        _write(formatter, [(getattr(one, "section", "Other options"), one.get_help_record(ctx)) for one in options])


class SectionedGroup(SectionedCommand, click.Group):
    command_class = SectionedCommand

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if not ctx.meta.get(_IS_BRIEF):
            super().format_epilog(ctx, formatter)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        commands = self.commands.items()
        _write(formatter, [(getattr(one, "section", ""), (name, summary(one))) for name, one in commands])
        if not ctx.meta.get(_IS_BRIEF):
            super().format_options(ctx, formatter)


def summary(command: click.Command) -> str:
    return inspect.cleandoc(command.help or "").partition("\n")[0]


def _show_briefly(ctx: click.Context, _: click.Parameter, is_given: bool) -> None:
    if is_given and not ctx.resilient_parsing:
        ctx.meta[_IS_BRIEF] = True
        click.echo(ctx.get_help())
        ctx.exit()


def _write(formatter: click.HelpFormatter, rows: list[tuple[str, tuple[str, str] | None]]) -> None:
    for heading in dict.fromkeys(section for section, _ in rows):
        with formatter.section(heading):
            formatter.write_dl([row for section, row in rows if section == heading and row])
