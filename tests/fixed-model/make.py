"""Writes DIR/model.gguf and DIR/chat.jinja: a model for llama.cpp that knows two replies.

It calls `read` if its prompt has a brace, as any list of tools does, and otherwise says one
sentence. That is enough to judge a real server's wire formats, and needs no download.
"""

import sys
from itertools import pairwise
from pathlib import Path

import gguf
import numpy as np

CALL = '<tool_call>\n{"name": "read", "arguments": {"path": "a.txt"}}\n</tool_call>'
SENTENCE = "Whatever you ask, this model gives just one fixed reply, and then stops."
START, END = "<|im_start|>", "<|im_end|>"

TEMPLATE = """\
{%- if tools -%}
{{ '<|im_start|>system\\nYou can call these tools:\\n' + tools | tojson + '<|im_end|>\\n' }}
{%- endif -%}
{%- for message in messages -%}
{{ '<|im_start|>' + message.role + '\\n' + (message.content or '') }}
{%- for call in message.tool_calls or [] -%}
{{ '<tool_call>\\n{"name": "' + call.function.name + '", "arguments": ' }}
{{- call.function.arguments | tojson }}{{ '}\\n</tool_call>' }}
{%- endfor -%}
{{ '<|im_end|>\\n' }}
{%- endfor -%}
{%- if add_generation_prompt -%}{{ '<|im_start|>assistant\\n' }}{%- endif -%}
"""

# The dimensions of the embedding. Each token of a reply has one of its own, after these.
WIDTH = 64
IN_PROMPT, IS_BRACE, SAW_BRACE, FIRST_FREE = range(4)


def byte_tokens() -> list[str]:
    """How a byte-level vocabulary spells each byte: with a printable character."""
    printable = {*range(33, 127), *range(161, 173), *range(174, 256)}
    spare = iter(range(256, 512))
    return [chr(byte if byte in printable else next(spare)) for byte in range(256)]


def pieces(reply: str) -> list[str]:
    """Short enough that a cap of 20 tokens cuts the reply, and one of 48 does not."""
    alphabet = byte_tokens()
    found = [""]
    for byte in reply.encode():
        # A token can lead to only one other, so none may come twice.
        if len(found[-1]) >= 3 and found[-1] not in found[:-1]:
            found.append("")
        found[-1] += alphabet[byte]
    return found


def write_weights(writer: gguf.GGUFWriter, tokens: list[str]) -> None:
    call, sentence = pieces(CALL), pieces(SENTENCE)
    embedding, output = np.zeros((2, len(tokens), WIDTH), np.float32)
    embedding[:, IN_PROMPT] = 1
    embedding[tokens.index("{"), IS_BRACE] = 1
    # Within a reply, each token leads to the next.
    steps = [*pairwise([*call, END]), *pairwise([*sentence, END])]
    for dimension, (token, following) in enumerate(steps, FIRST_FREE):
        embedding[tokens.index(token)] = np.eye(WIDTH)[dimension]
        output[tokens.index(following), dimension] = 100
    # After the prompt the sentence just wins, unless attention has found a brace.
    output[tokens.index(sentence[0]), IN_PROMPT] = 1
    output[tokens.index(call[0]), [IN_PROMPT, SAW_BRACE]] = 0.999, 1
    value = np.zeros((WIDTH, WIDTH), np.float32)
    value[SAW_BRACE, IS_BRACE] = 1

    writer.add_tensor("token_embd.weight", embedding)
    writer.add_tensor("output.weight", output)
    writer.add_tensor("blk.0.attn_v.weight", value)
    writer.add_tensor("blk.0.attn_output.weight", np.eye(WIDTH, dtype=np.float32))
    for name in ("attn_q", "attn_k", "ffn_gate", "ffn_up", "ffn_down"):
        writer.add_tensor(f"blk.0.{name}.weight", np.zeros_like(value))
    for name in ("blk.0.attn_norm", "blk.0.ffn_norm", "output_norm"):
        writer.add_tensor(f"{name}.weight", np.ones(WIDTH, np.float32))


def main(folder: Path) -> None:
    # The format wants at least one merge.
    ordinary = list(dict.fromkeys([*byte_tokens(), "th", *pieces(CALL), *pieces(SENTENCE)]))
    replies = pieces(CALL) + pieces(SENTENCE)
    assert len(set(replies)) == len(replies) and min(map(len, replies)) > 1, replies
    tokens = [*ordinary, START, END]

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "chat.jinja").write_text(TEMPLATE)
    writer = gguf.GGUFWriter(folder / "model.gguf", "llama")
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.NORMAL] * len(ordinary) + [gguf.TokenType.CONTROL] * 2)
    writer.add_token_merges(["t h"])
    writer.add_bos_token_id(tokens.index(START))
    writer.add_eos_token_id(tokens.index(END))
    writer.add_add_bos_token(False)
    writer.add_context_length(16384)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-6)
    write_weights(writer, tokens)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
