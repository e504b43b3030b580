"""Brings a state folder of format 1 up to date. There, a case had one result, with its evidence in fields."""

from typing import Any

import msgspec

Json = dict[str, Any]


def journal_line(line: bytes) -> bytes:
    case_id, is_challenge, result = msgspec.json.decode(line, type=tuple[str, bool, Json])
    attempt = {"reason": "challenge", "lifted": case_id} if is_challenge else {"reason": "first"}
    return msgspec.json.encode(["JournalEntry", case_id, [attempt | {"result": _result(result)}]])


def snapshot(data: bytes) -> bytes:
    saved = msgspec.json.decode(data, type=Json)
    for collected in saved.get("collections", {}).values():
        for record in collected["uncollected"]:
            record["result"] = _result(record["result"])
    return msgspec.json.encode(saved)


def _result(old: Json) -> Json:
    evidence = {
        "GuardTrace": old.get("guard"),
        "Calls": old.get("called") and {"names": old["called"]},
        "CudaTrouble": old.get("poisoned") and {"poisoned": True},
        "Inconclusive": old.get("doubt") and {"why": old["doubt"]},
    }
    ranks = old.get("ranks") and list(map(_result, old["ranks"]))
    return old | {"evidence": {name: fields for name, fields in evidence.items() if fields}, "ranks": ranks}
