"""Runs the generic cases of rdma-core's own suite, as python3-pyverbs ships it, under `rnicsim exec`.

Usage: rdma_core_suite.py RNICSIM [-v] [PART OF A CASE'S NAME]...

Each case has a process and a time limit of its own. The exit status is 0 if none fails or hangs, and, when all are
run, enough pass. The cases are not changed; only the device's address is given to them, because they would ask a
network interface for it.
"""

import gzip
import importlib
import ipaddress
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SUITE = Path("/usr/share/doc/rdma-core/tests")
PROVIDERS = ("qedr", "rxe")
VENDORS_MODULES = ("test_mlx5", "test_efa", "test_cuda")
CASE_SECONDS = 60
LEAST_PASSES = 90
# This case alone uses UD without asking whether there is any, so it cannot pass with libqedr on any device.
NEEDS_UD = "tests.test_rdmacm.CMTestCase.test_rdmacm_async_udp_traffic"

Results = dict[str, tuple[str, str]]  # by case: its outcome, and the reason


def unpack(folder: Path) -> None:
    (folder / "tests").mkdir()
    for source in SUITE.glob("*.py*"):
        if not source.name.startswith(VENDORS_MODULES):
            text = source.read_bytes()
            target = folder / "tests" / source.name.removesuffix(".gz")
            target.write_bytes(gzip.decompress(text) if source.suffix == ".gz" else text)


def cases_in(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for item in suite:
        if isinstance(item, unittest.TestSuite):
            yield from cases_in(item)
        else:
            yield item


def offer_address(case: Any, device: str, port: int, index: int) -> None:
    """In place of RDMATestCase._get_ip_mac(): the address is in the GID."""
    gid = Path(os.environ["SYSFS_PATH"], f"class/infiniband/{device}/ports/{port}/gids/{index}").read_text()
    address = ipaddress.IPv6Address(gid.strip()).ipv4_mapped
    case.args.append([device, port, index, address and str(address), None])


def load_cases(folder: Path) -> list[unittest.TestCase]:
    sys.path[:0] = [str(folder), str(folder / "tests")]
    sys.argv[1:] = []
    importlib.import_module("args_parser").parser.parse_args()
    tests = importlib.import_module("tests")
    importlib.import_module("tests.base").RDMATestCase._get_ip_mac = offer_address
    return list(cases_in(unittest.defaultTestLoader.loadTestsFromModule(tests)))


def outcome_of(case: unittest.TestCase) -> tuple[str, str]:
    result = unittest.TestResult()
    case.run(result)
    if not result.wasSuccessful():
        return "fail", "".join(trace for _, trace in result.errors + result.failures)
    return ("skip", result.skipped[0][1]) if result.skipped else ("pass", "")


def run_apart(case: unittest.TestCase, report: Path) -> tuple[str, str]:
    report.write_text(json.dumps(("fail", "its process died")))
    child = os.fork()
    if child == 0:
        try:
            os.setpgid(0, 0)
            report.write_text(json.dumps(outcome_of(case)))
        finally:
            os._exit(0)
    deadline = time.monotonic() + CASE_SECONDS
    # It is not reaped until its group has been killed, so that the number cannot have gone to another.
    while not (ended := os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT)):
        if time.monotonic() > deadline:
            break
        time.sleep(0.005)
    os.killpg(child, signal.SIGKILL)
    os.waitpid(child, 0)
    outcome, reason = json.loads(report.read_text()) if ended else ("hang", f"not over in {CASE_SECONDS} s")
    return outcome, reason


def run_inside(folder: Path, provider: str, parts: list[str]) -> None:
    chosen = [case for case in load_cases(folder) if not parts or any(part in case.id() for part in parts)]
    results: Results = {}
    for case in chosen:
        if provider == "qedr" and case.id() == NEEDS_UD:
            results[case.id()] = ("skip", "not run: libqedr has no UD")
        else:
            results[case.id()] = run_apart(case, folder / "case.json")
    (folder / "results.json").write_text(json.dumps(results))


def run_provider(rnicsim: str, provider: str, parts: list[str]) -> Results:
    with tempfile.TemporaryDirectory() as folder:
        unpack(Path(folder))
        isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        inside = [sys.executable, os.path.abspath(__file__), "--inside", folder, provider, *parts]
        command = [*isolated, rnicsim, "exec", "--provider", provider, "--", *inside]
        run = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        path = Path(folder, "results.json")
        results: Results = json.loads(path.read_text()) if path.exists() else {}
    if run.returncode:
        results["rnicsim exec"] = ("fail", run.stdout)
    return results


def main(arguments: list[str]) -> int:
    if len(arguments) > 2 and arguments[0] == "--inside":
        run_inside(Path(arguments[1]), arguments[2], arguments[3:])
        return 0
    if not arguments or not SUITE.is_dir():
        sys.exit(f"{SUITE} is missing: install python3-pyverbs" if arguments else __doc__)
    parts = [argument for argument in arguments[1:] if argument != "-v"]
    passed: set[str] = set()
    wrong = 0
    for provider in PROVIDERS:
        results = run_provider(os.path.abspath(arguments[0]), provider, parts)
        for name, (outcome, reason) in results.items():
            is_wrong = outcome in ("fail", "hang")
            wrong += is_wrong
            if is_wrong or "-v" in arguments:
                print(f"{provider} {outcome} {name} {reason}")
        passed |= {name for name, (outcome, _) in results.items() if outcome == "pass"}
        counts = Counter(outcome for outcome, _ in results.values())
        totals = ", ".join(f"{counts[outcome]} {outcome}" for outcome in ("pass", "skip", "fail", "hang"))
        print(f"{provider}: {len(results)} cases: {totals}", flush=True)
    print(f"{len(passed)} pass on one provider or the other; {wrong} fail or hang")
    return int(wrong > 0 or len(passed) < (1 if parts else LEAST_PASSES))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
