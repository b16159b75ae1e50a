"""The PromQL of the chart's alerts and dashboard."""

import json

from deploy.chart import VALUES, find, render


def alert_rules():
    return find(render(*VALUES["everything"]), "PrometheusRule", "alerts")["spec"]


def dashboard_queries():
    (text,) = find(render(*VALUES["everything"]), "ConfigMap", "dashboard")["data"].values()
    targets = [target for panel in json.loads(text)["panels"] for target in panel["targets"]]
    return [target["expr"].replace("$__rate_interval", "2m") for target in targets]


def alert_queries():
    return [rule["expr"] for group in alert_rules()["groups"] for rule in group["rules"]]
