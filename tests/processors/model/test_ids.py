import pytest
from hypothesis import given
from hypothesis import strategies as st

from otel_bridge.model_proxy.placing import Placement, place_of
from otel_bridge.processors.model.ids import UNASSIGNED_CASE, as_case_id, as_run_id, is_case_id, is_run_id, run_of_case
from tests.support.evidence import story
from tests.support.telemetry import Trace, fake_github_token, fake_password, traces_body

_NAMES = st.text(st.characters(exclude_categories=())) | st.text("aA_-1 ", max_size=4) | st.text("ab_", min_size=200)


@given(st.sets(_NAMES))
def test_any_names_get_legal_ids_of_their_own_which_map_to_themselves(names):
    for as_id, is_legal in ((as_run_id, is_run_id), (as_case_id, is_case_id)):
        made = set(map(as_id, names))
        assert len(made) == len(names) and all(map(is_legal, made)) and set(map(as_id, made)) == made


def test_an_id_can_be_read_and_holds_no_credential_of_its_name():
    token, password = fake_github_token(), fake_password()
    assert as_case_id("test_bank.py::test_pay[user_task_1]").startswith("case-test-bank-py-test-pay-user-task-1-")
    assert token[4:12].lower() not in as_run_id(f"test_push[{token}]")
    assert password[:4].lower() not in as_run_id(f"test_login[postgres://app:{password}@db]")


def test_a_run_is_found_by_the_name_that_it_was_given_which_is_its_label(bridge):
    on_span, in_header = Trace("user_task_1"), Trace()
    for trace, tool in ((on_span, "read"), (in_header, "write")):
        trace.tool(1, tool, None, {}, "ok")
    bridge.send(on_span.exports())
    bridge.send(in_header.exports(), "User-Task-1")
    for name, tool in (("user_task_1", "read"), ("User-Task-1", "write")):
        document = bridge.evidence(name)
        assert (document["run_id"], story(document)[0]) == (as_run_id(name), f"call {tool} {{}}")
        assert bridge.report(name)["labels"]["aibeat.run_id"] == name


@pytest.mark.parametrize("named_in", ["resource", "header"])
def test_cases_under_a_run_that_leaves_its_case_unassigned_never_merge(bridge, named_in):
    for case in ("user_task_1", "user_task_2"):
        trace, cases = Trace(), {"resource": UNASSIGNED_CASE, "header": UNASSIGNED_CASE, named_in: case}
        trace.tool(1, case, None, {}, "ok")
        body = traces_body(trace.spans, {"aibeat.run_id": "run-1", "aibeat.case_id": cases["resource"]})
        bridge.export("traces", body, run_id="run-1", headers={"X-AIBeat-Case-ID": cases["header"]})
        document = bridge.evidence(run_of_case("run-1", as_case_id(case)))
        assert (document["case_id"], story(document)) == (as_case_id(case), [f"call {case} {{}}", f"result {case}: ok"])
        model_call = place_of({"x-aibeat-case-id": case}, Placement("trace", "span", "run-1", UNASSIGNED_CASE))
        assert model_call.run_id == document["run_id"]
