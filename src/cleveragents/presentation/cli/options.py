"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Plan = Annotated[str, Argument(metavar="PLAN", help="The plan's name.")]
DecisionName = Annotated[str, Argument(metavar="ID", help="PLAN:SEQUENCE, an id, or a unique ending of one.")]
Database = Annotated[
    str | None,
    Option(
        "--db",
        metavar="PATH|URL",
        help="The database (default: $CLEVERAGENTS_DATABASE_URL, else decisions.db).",
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON, with nothing cut short.")]
MaxExpansion = Annotated[
    int | None,
    Option("--max-expansion", metavar="N", min=1, help="Let an export unpack to N times its size (default: 256)."),
]
Wide = Annotated[bool, Option("--wide", "-w", help="Do not fit lines to the screen.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask first.")]
Output = Annotated[Path, Option("--output", "-o", metavar="FILE", dir_okay=False, help="The file to write.")]
