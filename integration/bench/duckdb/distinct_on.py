"""Prints one line for each id in a JSON Lines file, unchanged: distinct_on.py in-order|any-order FILE.

in-order is kdedup's job: the first line with each id, in the file's order. any-order is a bare DISTINCT ON, which promises neither.
"""

import sys

import duckdb

QUERIES: dict[str, str] = {
    "in-order": """
        SELECT DISTINCT ON (json->>'id') json
        FROM read_ndjson_objects($file) WITH ORDINALITY
        ORDER BY ordinality""",
    "any-order": "SELECT DISTINCT ON (json->>'id') json FROM read_ndjson_objects($file)",
}


def main(order: str, file: str) -> None:
    duckdb.execute("SET enable_progress_bar = false")
    duckdb.execute(
        f"COPY ({QUERIES[order]}) TO '/dev/stdout' (FORMAT csv, HEADER false, QUOTE '', ESCAPE '', USE_TMP_FILE false)",
        {"file": file},
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
