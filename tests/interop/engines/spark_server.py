"""Runs under pyspark's Python. Each request on stdin reads files as the view t and queries it."""

import os
import pickle
import sys

from pyspark.sql import SparkSession

SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "768m",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256M",
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.session.timeZone": "UTC",
}


def answer(spark, statement, path, format, schema, options):
    spark.read.load(path, format, schema, **options).createOrReplaceTempView("t")
    return [row.asDict() for row in spark.sql(statement).collect()]


def main():
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what the JVM prints must not mix with them
    spark = SparkSession.builder.master("local[2]").config(map=SETTINGS).getOrCreate()
    while sys.stdin.buffer.peek(1):
        request = pickle.load(sys.stdin.buffer)
        try:
            reply = None, answer(spark, *request)
        except Exception as error:
            reply = str(error), None
        pickle.dump(reply, replies, protocol=4)
        replies.flush()
    spark.stop()


main()
