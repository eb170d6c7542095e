apiVersion: v2
name: dimstream
description: A streaming engine for slowly changing dimensions
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
