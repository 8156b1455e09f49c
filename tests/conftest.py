"""Settings that all tests share."""

import os
import signal

import pytest
from hypothesis import settings

from shadir import Error
from shadir.cli.main import build_in_use

pytest.register_assert_rewrite("support")

from support import judges, validation  # noqa: E402

# The same examples on every run, and no verdict that depends on the machine's load.
settings.register_profile("shadir", derandomize=True, deadline=None, database=None)
settings.load_profile("shadir")


def pytest_configure():
    # A run in the background inherits an ignored SIGINT, and would hand that on to what it starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if judges.shortfall(judges.VALIDATION) is None:
        os.environ["VK_INSTANCE_LAYERS"] = validation.LAYER
    expected = os.environ.get("SHADIR_EXPECT_BUILD", build_in_use())
    if build_in_use() != expected:
        raise pytest.UsageError(f"this is the {build_in_use()} build, not the {expected} one")


@pytest.fixture(autouse=True, scope="session")
def ptxas_judges_all_ptx():
    """Whatever a test compiles to PTX in this process, ptxas must accept."""
    from shadir.codegen.gpu import compiler, ptxas

    compile_ptx, program = compiler._for_nvidia, ptxas.find_ptxas()

    def compile_and_assemble(*arguments):
        kernel = compile_ptx(*arguments)
        if program is None:
            judges.missing("ptxas is not installed")
        try:
            ptxas.resource_usage(program, kernel.code, kernel.target)
        except Error as error:
            pytest.fail(str(error), pytrace=False)
        return kernel

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compiler, "_for_nvidia", compile_and_assemble)
        yield


def pytest_report_header():
    return f"shadir: {build_in_use()} build"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    printed = "".join(text for title, text in report.sections if title.endswith(report.when))
    if report.passed and (complaints := validation.complaints(printed)):
        report.outcome, report.longrepr = "failed", "\n".join(complaints)
    return _without_skip_in_ci(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _without_skip_in_ci((yield))


def _without_skip_in_ci(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"{report.longrepr[2]}, and CI=true allows no skips"
    return report
