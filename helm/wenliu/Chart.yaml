apiVersion: v2
name: wenliu
description: "Streaming Chinese NLP: Kafka in, question type, sentiment and typos out."
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
