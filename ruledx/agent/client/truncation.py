"""Detecting a server that shortens the prompt without saying so, as Ollama does."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace

from ruledx.agent.client.failures import SHORTEN_PROMPT
from ruledx.agent.client.model import Reply, Request
from ruledx.errors import RuledxError

# Characters per token. Tokenizers give from 2, on numbers, to 5, on plain English.
_SUSPECT, _IMPOSSIBLE = 5.5, 7
_REPEATED = re.compile(r"(.)\1+", re.DOTALL)
_PADDING_WORDS = 32
_OLLAMA = "fp_ollama"


class PromptTruncated(RuledxError):
    def __init__(self, request: Request, reply: Reply) -> None:
        super().__init__(
            f"The server cut the prompt to fit its context: it read {reply.prompt_tokens:,} tokens "
            f"of a prompt of {len(request.text):,} characters, so its answer was not used. "
            f"{SHORTEN_PROMPT} In Ollama, set num_ctx in the Modelfile or OLLAMA_CONTEXT_LENGTH."
        )


class TruncationDetector:
    """A large cut shows in the token count. A small one needs a probe: the same prompt with a few
    words put in front, which raises the count unless the server drops the start.
    """

    def __init__(self) -> None:
        # The longest prompt that a probe has shown to fit.
        self._fitting_tokens = self._fitting_characters = 0
        self._one_probe = asyncio.Lock()

    async def was_cut(
        self, request: Request, reply: Reply, send: Callable[[Request], Awaitable[Reply]]
    ) -> bool:
        tokens = reply.prompt_tokens
        if not tokens:
            return False
        # A run of one character, such as spaces or a ruled line, may be a single token.
        characters = len(_REPEATED.sub(r"\1", request.text))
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
                self._fitting_tokens = max(self._fitting_tokens, tokens)
                self._fitting_characters = max(self._fitting_characters, characters)
        return False

    def _known_to_fit(self, tokens: int, characters: int) -> bool:
        return tokens <= self._fitting_tokens and characters <= self._fitting_characters


def _padded(request: Request, reply: Reply) -> Request:
    messages = [dict(message) for message in request.body["messages"]]
    # Ollama drops the oldest messages first, but never a system message.
    first = next((each for each in messages if each["role"] != "system"), messages[0])
    first["content"] = "note " * _PADDING_WORDS + first["content"]
    # Only for Ollama, since some hosted models refuse a token cap.
    limit = {"max_tokens": 1} if reply.fingerprint == _OLLAMA else {}
    return replace(request, body={**request.body, "messages": messages, **limit})
