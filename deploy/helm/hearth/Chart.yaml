apiVersion: v2
name: hearth
description: A distributed Spark SQL engine that keeps tables compressed in its workers' memory
type: application
version: 0.2.0
appVersion: 0.2.0
