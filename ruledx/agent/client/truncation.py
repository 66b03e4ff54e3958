"""Catching a server that shortens the prompt without saying so, as Ollama does."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace

from ruledx.agent.client.failures import SHORTEN_PROMPT
from ruledx.agent.model import Reply, Request
from ruledx.errors import RuledxError

# Characters a token. Tokenizers give from 2, on numbers, to 5, on plain English.
_SUSPECT, _IMPOSSIBLE = 5.5, 7
_RUN = re.compile(r"(.)\1+", re.DOTALL)
_PADDING_WORDS = 32
_OLLAMA = "fp_ollama"


class PromptCut(RuledxError):
    def __init__(self, request: Request, reply: Reply) -> None:
        super().__init__(
            f"The server cut the prompt to fit its context: it read {reply.prompt_tokens:,} tokens "
            f"of a prompt of {len(request.text):,} characters, so its answer was not used. "
            f"{SHORTEN_PROMPT} In Ollama, set num_ctx in the Modelfile or OLLAMA_CONTEXT_LENGTH."
        )


class Watch:
    """A deep cut shows in the token count. A slight one does not, so it takes a probe: the same
    prompt with a few words put in front, which must raise the count unless the start is lost.
    """

    def __init__(self) -> None:
        self._whole_tokens = self._whole_characters = 0
        self._one_probe = asyncio.Lock()

    async def was_cut(
        self, request: Request, reply: Reply, send: Callable[[Request], Awaitable[Reply]]
    ) -> bool:
        tokens = reply.prompt_tokens
        if not tokens:
            return False
        # A run of one character, such as spaces or a ruled line, may be a single token.
        characters = len(_RUN.sub(r"\1", request.text))
        if characters > tokens * _IMPOSSIBLE:
            return True
        at_a_context_size = tokens >= 2048 and tokens % 1024 == 0
        if not (
            at_a_context_size or characters > tokens * _SUSPECT or reply.fingerprint == _OLLAMA
        ):
            return False
        if self._known_to_fit(tokens, characters):
            return False
        async with self._one_probe:
            if not self._known_to_fit(tokens, characters):
                probe = await send(_padded(request, reply))
                if 0 < probe.prompt_tokens < tokens + _PADDING_WORDS // 2:
                    return True
                self._whole_tokens = max(self._whole_tokens, tokens)
                self._whole_characters = max(self._whole_characters, characters)
        return False

    def _known_to_fit(self, tokens: int, characters: int) -> bool:
        return tokens <= self._whole_tokens and characters <= self._whole_characters


def _padded(request: Request, reply: Reply) -> Request:
    messages = [dict(message) for message in request.body["messages"]]
    # Ollama drops the oldest messages first, but never a system message.
    first = next((each for each in messages if each["role"] != "system"), messages[0])
    first["content"] = "note " * _PADDING_WORDS + first["content"]
    # Elsewhere the model may be one that refuses a token cap.
    limit = {"max_tokens": 1} if reply.fingerprint == _OLLAMA else {}
    return replace(request, body={**request.body, "messages": messages, **limit})
