"""Detecting a server that shortens the prompt without saying so, as Ollama does."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace

from ruledx.agent.client.failures import SHORTEN_PROMPT
from ruledx.agent.client.model import Reply, Request
from ruledx.agent.client.services import OLLAMA_FINGERPRINT
from ruledx.errors import RuledxError

# These are characters per token. Tokenizers give from 2, on numbers, to 5, on plain English.
_SUSPECT, _IMPOSSIBLE = 5.5, 7
_REPEATED = re.compile(r"(.)\1+", re.DOTALL)
_PADDING_WORDS = 32
Send = Callable[[Request], Awaitable[Reply]]


class PromptTruncated(RuledxError):
    def __init__(self, request: Request, reply: Reply) -> None:
        super().__init__(
            f"The server cut the prompt to fit its context: it read {reply.prompt_tokens:,} tokens "
            f"of a prompt of {len(request.text):,} characters, so its answer was not used. "
            f"{SHORTEN_PROMPT} In Ollama, set num_ctx in the Modelfile or OLLAMA_CONTEXT_LENGTH."
        )


class TruncationDetector:
    """Finds out whether the server cut a prompt, from the number of tokens that it reports.

    A large cut leaves too few tokens. A small cut needs a probe: the same prompt with a few words
    put in front, which raises the count unless the server drops the start.
    """

    def __init__(self) -> None:
        # The longest prompt that a probe has shown to fit.
        self._fitting_tokens = self._fitting_characters = 0
        self._one_probe = asyncio.Lock()

    async def was_cut(self, request: Request, reply: Reply, send: Send) -> bool:
        tokens = reply.prompt_tokens
        if not tokens:
            return False
        # A run of one character, such as spaces or a ruled line, may be a single token.
        characters = len(_REPEATED.sub(r"\1", request.text))
        if characters > tokens * _IMPOSSIBLE:
            return True
        at_a_context_size = tokens >= 2048 and tokens % 1024 == 0
        is_ollama = reply.fingerprint == OLLAMA_FINGERPRINT
        if not (at_a_context_size or characters > tokens * _SUSPECT or is_ollama):
            return False
        if self._known_to_fit(tokens, characters):
            return False
        async with self._one_probe:
            if not self._known_to_fit(tokens, characters):
                if await _padding_is_lost(request, tokens, is_ollama, send):
                    return True
                self._fitting_tokens = max(self._fitting_tokens, tokens)
                self._fitting_characters = max(self._fitting_characters, characters)
        return False

    def _known_to_fit(self, tokens: int, characters: int) -> bool:
        return tokens <= self._fitting_tokens and characters <= self._fitting_characters


async def _padding_is_lost(request: Request, tokens: int, is_ollama: bool, send: Send) -> bool:
    if is_ollama:  # some hosted models refuse a token cap
        request = replace(request, body={**request.body, "max_tokens": 1})
    padded = (await send(_padded(request))).prompt_tokens
    if is_ollama and padded < tokens + _PADDING_WORDS // 2:
        # Ollama may count a model's thinking as prompt tokens. A reply of one token has none.
        tokens = (await send(request)).prompt_tokens
    return 0 < padded < tokens + _PADDING_WORDS // 2


def _padded(request: Request) -> Request:
    messages = [dict(message) for message in request.body["messages"]]
    # Ollama drops the oldest messages first, but never a system message.
    first = next((each for each in messages if each["role"] != "system"), messages[0])
    first["content"] = "note " * _PADDING_WORDS + first["content"]
    return replace(request, body={**request.body, "messages": messages})
