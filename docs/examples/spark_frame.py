"""Scores a Spark DataFrame."""

from pathlib import Path

from pyspark.sql import SparkSession

import streameval as se
from streameval.integrations.spark import evaluate

local = {"spark.driver.host": "127.0.0.1", "spark.ui.enabled": "false"}
spark = SparkSession.builder.master("local[2]").config(map=local).getOrCreate()
frame = spark.read.csv(str(Path(__file__).with_name("digits.csv")), header=True, inferSchema=True)
print(evaluate(se.Multiclass(), frame, y_true="label", y_pred="prediction"))
