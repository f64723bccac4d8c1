"""OpenTelemetry traces: the reader that files and the span processor share, and the OTLP JSON writer."""
