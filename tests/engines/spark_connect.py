"""Scores a frame through a Spark Connect server that it starts on loopback."""

import socket

from pyspark.sql import SparkSession

import streameval as se
from streameval.integrations.spark import evaluate

with socket.create_server(("127.0.0.1", 0)) as probe:
    port = probe.getsockname()[1]
options = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.connect.grpc.binding.address": "127.0.0.1",
    "spark.connect.grpc.binding.port": str(port),
    "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
}
server = SparkSession.builder.master("local[2]").config(map=options).getOrCreate()
try:
    from pyspark.sql.connect.session import SparkSession as Client

    client = Client(f"sc://127.0.0.1:{port}")
    frame = client.range(100).selectExpr("id % 2 as label", "int(id % 4 = 1) as pred")
    acc = evaluate(se.Binary(), frame)
    print(type(frame).__module__, acc.rows, acc.accuracy())
    client.stop()
finally:
    server.stop()
