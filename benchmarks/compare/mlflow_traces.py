"""Runs as MLflow traces on SQLite, written through its public tracing API."""

import logging
import os
import sqlite3
from contextlib import closing
from pathlib import Path

from benchmarks.measuring import check


class MlflowTraces:
    """One trace for each run, with a span for each model call and each tool call, as MLflow's autologging makes."""

    name = "MLflow"

    def __init__(self, store, batch=None):
        """With a `batch`, a thread in the background stores that many spans at a time. MLflow's default is 5."""
        os.environ.update(
            MLFLOW_DISABLE_TELEMETRY="true",
            MLFLOW_MODEL_CATALOG_URI="",  # Or it would download prices.
            MLFLOW_ENABLE_ASYNC_TRACE_LOGGING=str(batch is not None),
            MLFLOW_ASYNC_TRACE_LOGGING_MAX_SPAN_BATCH_SIZE=str(batch or 1),
            # Its default of ten wait for each other's lock on SQLite, and lose spans when that times out.
            MLFLOW_ASYNC_TRACE_LOGGING_MAX_WORKERS="1",
        )
        import mlflow

        logging.getLogger("mlflow").setLevel(logging.WARNING)
        self.store, self._mlflow = store, mlflow
        self._artifacts = Path(store.home, f"artifacts of {store.name}")
        mlflow.set_tracking_uri(f"sqlite:///{store.location}")
        self._client = mlflow.MlflowClient()
        self._experiment = self._client.create_experiment(store.name, str(self._artifacts))
        mlflow.set_experiment(experiment_id=self._experiment)

    def record(self, run, completions=None):
        """`completions` has the provider's whole reply for each assistant message, by its index."""
        start_span, calls = self._mlflow.start_span, {}
        with start_span(run.name, "AGENT"):
            for index, message in enumerate(run.messages):
                if message["role"] == "assistant":
                    calls |= {call["id"]: call["function"] for call in message.get("tool_calls") or ()}
                    with start_span("chat", "CHAT_MODEL") as span:
                        span.set_inputs({"messages": run.messages[:index]})
                        span.set_outputs(completions[index] if completions else message)
                        if completions:
                            span.set_attributes(_about(completions[index]))
                elif call := calls.get(message.get("tool_call_id")):
                    with start_span(call["name"], "TOOL") as span:
                        span.set_inputs(call["arguments"])
                        span.set_outputs(message["content"])

    def finish(self):
        """Wait for the work in the background."""
        self._mlflow.flush_trace_async_logging()

    def size(self):
        return self.store.size() + sum(path.stat().st_size for path in self._artifacts.rglob("*") if path.is_file())

    def count(self, span_type):
        with closing(sqlite3.connect(self.store.location)) as database:
            return database.execute("SELECT count(*) FROM spans WHERE type = ?", (span_type,)).fetchone()[0]

    def multiply(self, times):
        """Copy every trace's rows under new ids, which gives what recording again would in far less time."""
        keys = {"trace_info": "request_id", "trace_tags": "request_id", "trace_request_metadata": "request_id"}
        with closing(sqlite3.connect(self.store.location)) as database, database:
            for table, key in (keys | {"spans": "trace_id"}).items():
                columns = [name for _, name, *_ in database.execute(f"PRAGMA table_info({table})")]
                copied = ", ".join(f"{key} || ?" if name == key else f'"{name}"' for name in columns)
                (last,) = database.execute(f"SELECT max(rowid) FROM {table}").fetchone()
                check(last, f"MLflow stored nothing in {table}")
                for copy in range(1, times):
                    insert = f"INSERT INTO {table} SELECT {copied} FROM {table} WHERE rowid <= ?"
                    database.execute(insert, (f"-{copy}", last))

    def containing(self, text, limit):
        """Its documented full-text filter. Spans are not loaded, since our summaries have no steps either."""
        return self._client.search_traces(
            locations=[self._experiment],
            filter_string=f"trace.text LIKE '%{text}%'",
            max_results=limit,
            include_spans=False,
        )


def _about(completion):
    """What MLflow's autologging for OpenAI copies out of a reply."""
    usage = completion["usage"]
    tokens = {"input_tokens": usage["prompt_tokens"], "output_tokens": usage["completion_tokens"]}
    return {
        "mlflow.llm.model": completion["model"],
        "mlflow.chat.tokenUsage": tokens | {"total_tokens": usage["total_tokens"]},
    }
