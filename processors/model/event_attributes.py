"""The names of the attributes that the bridge puts on events. docs/evidence.md gives the meaning of each."""

from typing import Final

# Where the event came from.
OPERATION: Final = "otel.operation"
SPAN_NAME: Final = "otel.span_name"
TRACE_ID: Final = "otel.trace_id"
SPAN_ID: Final = "otel.span_id"
AGENT_NAME: Final = "otel.agent_name"
MODEL: Final = "otel.model"
FROM_HISTORY: Final = "otel.from_history"
ARGUMENTS_FROM_HISTORY: Final = "otel.arguments_from_history"
EARLIER_TURN: Final = "otel.earlier_turn"
INFERRED: Final = "otel.inferred"
WITNESSED: Final = "otel.witnessed"

# What it lacks.
CONTENT_CAPTURE: Final = "otel.content_capture"
DEGRADED: Final = "otel.degraded"
MISSING_OPT_IN_FIELDS: Final = "otel.missing_opt_in_fields"
FINDING: Final = "otel.finding"
DETAIL: Final = "otel.detail"
FULL_EVENT: Final = "otel.full_event"

# What kind of text it is.
PART: Final = "otel.part"
ALTERNATIVE: Final = "otel.alternative"
CHOICE_INDEX: Final = "otel.choice_index"
SIDE_CALL: Final = "otel.side_call"
REPLY_ID: Final = "otel.reply_id"

# Calls and results.
CALL_ID: Final = "otel.call_id"
CALL_ID_SOURCE: Final = "otel.call_id_source"
SENT_CALL_ID: Final = "otel.sent_call_id"
SERVER: Final = "otel.server"
HOSTED: Final = "otel.hosted"
EXIT_CODE: Final = "otel.exit_code"
REQUESTED_ONLY: Final = "otel.requested_only"
UNFINISHED: Final = "otel.unfinished"
PAIRING_INFERRED: Final = "otel.pairing_inferred"
NOT_IN_TELEMETRY: Final = "otel.not_in_telemetry"

# Versions that differ from the one that leads.
EXECUTED_NAME: Final = "otel.executed_name"
EXECUTED_ARGUMENTS: Final = "otel.executed_arguments"
SHOWN_TO_MODEL: Final = "otel.shown_to_model"
TOOL_RETURNED: Final = "otel.tool_returned"
EDITED: Final = "otel.edited"
OTHER_VERSIONS: Final = "otel.other_versions"

# What a lifecycle event is about, and what it holds.
SUBJECT: Final = "otel.subject"
CONTENT: Final = "otel.content"

PLAIN_COPY_OF: Final = "otel.plain_copy_of"
