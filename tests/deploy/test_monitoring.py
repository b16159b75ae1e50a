import pytest
import yaml

from deploy.chart import HERE, run
from deploy.queries import alert_rules, dashboard_queries

CASES = yaml.safe_load((HERE / "alert-cases.yaml").read_text("utf-8"))


@pytest.fixture(scope="module")
def rules(tmp_path_factory):
    file = tmp_path_factory.mktemp("alerts") / "rules.yaml"
    file.write_text(yaml.safe_dump(alert_rules()))
    return file


@pytest.mark.parametrize("name", CASES)
def test_only_the_right_alerts_fire(rules, tmp_path, name):
    series = [
        {"series": labels.replace("{", '{namespace="default", job="wenliu", '), "values": values}
        for labels, values in CASES[name]["series"].items()
    ]
    firing = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "20m",
        "exp_samples": [
            {"labels": f'{{alertname="{alert}"}}', "value": 1} for alert in CASES[name]["fires"]
        ],
    }
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [firing]}
    file = tmp_path / "case.yaml"
    file.write_text(yaml.safe_dump({"rule_files": [str(rules)], "tests": [test]}))
    assert "SUCCESS" in run("promtool", "test", "rules", file)


def test_every_alert_has_a_case_in_which_it_fires():
    alerts = {rule["alert"] for group in alert_rules()["groups"] for rule in group["rules"]}
    assert alerts == {alert for case in CASES.values() for alert in case["fires"]}


def test_the_dashboard_holds_valid_promql(tmp_path):
    records = [{"record": f"panel{n}", "expr": it} for n, it in enumerate(dashboard_queries())]
    file = tmp_path / "panels.yaml"
    file.write_text(yaml.safe_dump({"groups": [{"name": "panels", "rules": records}]}))
    assert f"{len(records)} rules found" in run("promtool", "check", "rules", file)
