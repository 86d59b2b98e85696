apiVersion: v2
name: kdedup
description: Copies one Kafka topic to another and leaves out the events it has already seen, exactly once.
type: application
version: 0.1.0
kubeVersion: ">=1.23.0-0"
