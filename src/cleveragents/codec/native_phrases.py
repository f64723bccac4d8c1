"""What the providers and frameworks write in every reply, as the start of each native value's zstd dictionary.

These bytes are part of the stored format. If one changes, no native value that is already stored can be read.
A phrase that is missing or out of date only costs some bytes.
"""

_OPENAI_CHAT = (
    b'{"id":"chatcmpl-","choices":[{"finish_reason":"tool_calls","index":0,"logprobs":null,"message":{"content":null,'
    b'"refusal":null,"role":"assistant","annotations":[],"audio":null,"function_call":null,"tool_calls":[{"id":"call_'
    b'","function":{"arguments":"{\\"","name":""},"type":"function"}]}}],"created":1,"model":"gpt-","object":'
    b'"chat.completion","service_tier":"default","system_fingerprint":"fp_","usage":{"completion_tokens":'
    b',"completion_tokens_details":{"accepted_prediction_tokens":0,"audio_tokens":0,"reasoning_tokens":0,'
    b'"rejected_prediction_tokens":0,"text_tokens":null},"prompt_tokens_details":{"audio_tokens":0,'
    b'"cache_write_tokens":0,"cached_tokens":0,"reasoning_content":"'
)
_OPENAI_RESPONSES = (
    b'{"id":"resp_","created_at":1,"error":null,"incomplete_details":null,"instructions":null,"metadata":{},"model":'
    b'"gpt-","object":"response","output":[{"id":"rs_","summary":[{"text":"","type":"summary_text"}],"type":'
    b'"reasoning","encrypted_content":"gAAAAA"}],"parallel_tool_calls":true,"temperature":1.0,"tool_choice":"auto",'
    b'"tools":[],"top_p":1.0,"background":false,"max_output_tokens":null,"previous_response_id":null,"reasoning":'
    b'{"effort":"medium"},"text":{"format":{"type":"text"},"verbosity":"medium"},"truncation":"disabled"'
)
_ANTHROPIC = (
    b'{"id":"msg_01","content":[{"signature":"","thinking":"","type":"thinking"},{"citations":null,"text":"'
    b'","caller":{"type":"direct"},"input":{"","role":"assistant","stop_reason":"end_turn","stop_sequence":null,'
    b'"type":"message","usage":{"cache_creation":{"ephemeral_1h_input_tokens":0,"ephemeral_5m_input_tokens":0},'
    b'"cache_creation_input_tokens":0,"cache_read_input_tokens":0,"inference_geo":"global","input_tokens":'
)
_OPENAI_AGENTS = (
    b'{"output":[{"id":"__fake_id__","content":[{"annotations":[],"text":"","type":"output_text","logprobs":[]}],'
    b'"role":"assistant","status":"completed","type":"message"},{"arguments":"{\\"'
    b'","type":"function_call","id":"__fake_id__","provider_data":{"model":"gpt-","response_id":"chatcmpl-'
    b'"}}],"usage":{"input_tokens":,"input_tokens_details":{"cache_write_tokens":0,"cached_tokens":0,'
    b'"cache_write_tokens_details":null},"output_tokens_details":{"reasoning_tokens":0}},"response_id":null}'
    b'{"output":[{"arguments":"{\\"","status":"completed"}],"usage":{"input_tokens":'
)
_PYDANTIC_AI = (
    b'","provider_url":"http://localhost:11434/v1/","provider_url":"http://127.0.0.1:'
    b'{"parts":[{"content":"","part_kind":"thinking"},{"content":"","part_kind":"text"},{"tool_name":"'
    b'{"parts":[{"tool_name":"","args":"{\\"}","tool_call_id":"call_","id":"fc_","provider_name":"openai",'
    b'"part_kind":"tool-call"}],"usage":{"input_tokens":,"cache_read_tokens":,"details":{"reasoning_tokens":0},'
    b'"cost":"0.00"},"model_name":"gpt-","provider_name":"openai","provider_url":"https://api.openai.com/v1/",'
    b'"canonical_system":"openai","provider_details":{"finish_reason":"tool_calls","service_tier":"default",'
    b'"timestamp":"20Z"},"provider_response_id":"chatcmpl-'
    b'","provider_details":{"finish_reason":"completed","timestamp":"20Z","service_tier":"default"},'
    b'"provider_response_id":"resp_","finish_reason":"stop","kind":"response"}'
    b',"cache_creation_input_tokens":0,"cache_read_input_tokens":0},"cost":"0.00"},"model_name":"claude-",'
    b'"provider_name":"anthropic","provider_url":"https://api.anthropic.com","provider_details":{"finish_reason":'
    b'"tool_use"},"provider_response_id":"msg_01","finish_reason":"tool_call","kind":"response"}'
)
_LANGCHAIN = (
    b'{"content":[{"type":"text","text":"","annotations":[],"id":"msg_'
    b'{"content":[{"arguments":"{\\"}","call_id":"call_","type":"function_call","id":"fc_","status":"completed"}],'
    b'"response_metadata":{"id":"resp_","created_at":1.0,"model":"gpt-","object":"response","service_tier":"default",'
    b'"status":"completed","model_provider":"openai","model_name":"gpt-","finish_reason":"completed",'
    b'"normalized_finish_reason":"tool_call"},"type":"ai","id":"resp_'
    b',"input_token_details":{"cache_creation":0,"cache_read":0},"output_token_details":{"reasoning":0}}}'
    b'{"content":[{"id":"toolu_01","type":"tool_use","toolset_name":null}],"response_metadata":{"id":"msg_01",'
    b'"container":null,"diagnostics":null,"model":"claude-","stop_details":null,"stop_reason":"tool_use",'
    b'"stop_sequence":null,"usage":{"cache_creation":null,"cache_creation_input_tokens":0,"cache_read_input_tokens":0,'
    b'"inference_geo":null,"input_tokens":,"output_tokens_details":{"thinking_tokens":0},"server_tool_use":null,'
    b'"service_tier":"standard","speed":null},"model_name":"claude-","model_provider":"anthropic","finish_reason":'
    b'"tool_use","normalized_finish_reason":"tool_call","finish_state":"complete"},"type":"ai","id":"lc_run--01'
    b'{"content":"","additional_kwargs":{"refusal":null},"response_metadata":{"token_usage":{"completion_tokens":'
    b',"prompt_tokens":,"total_tokens":,"completion_tokens_details":{"accepted_prediction_tokens":null,'
    b'"audio_tokens":null,"reasoning_tokens":0,"rejected_prediction_tokens":null,"text_tokens":null},'
    b'"prompt_tokens_details":{"audio_tokens":null,"cache_write_tokens":0,"cached_tokens":0,"image_tokens":null,'
    b'"text_tokens":null}},"model_provider":"openai","model_name":"gpt-","system_fingerprint":null,"id":"chatcmpl-",'
    b'"service_tier":"default","finish_reason":"tool_calls","logprobs":null,"normalized_finish_reason":"tool_call"},'
    b'"type":"ai","id":"lc_run--01","tool_calls":[{"name":"","args":{""},"id":"call_","type":"tool_call"}],'
    b'"usage_metadata":{"input_tokens":,"input_token_details":{"cache_read":0,"cache_creation":0},'
    b'"output_token_details":{"reasoning":0}}}'
)

COMMON_PHRASES = _OPENAI_CHAT + _OPENAI_RESPONSES + _ANTHROPIC + _OPENAI_AGENTS + _PYDANTIC_AI + _LANGCHAIN
