"""Catching a server that shortens the prompt without saying so, as Ollama does."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace

from ruledx.agent.failures import SHORTEN_PROMPT
from ruledx.agent.model import Reply, Request
from ruledx.errors import RuledxError

# Tokenizers give 2 to 5 characters a token on these prompts.
_MOST_CHARACTERS_A_TOKEN = 7
_PADDING_WORDS = 32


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
        # Runs of spaces merge into single tokens.
        characters = len(" ".join(request.text.split()))
        if tokens * _MOST_CHARACTERS_A_TOKEN < characters:
            return True
        at_a_context_size = tokens >= 2048 and tokens % 1024 == 0
        if reply.fingerprint != "fp_ollama" and not at_a_context_size:
            return False
        if self._known_to_fit(tokens, characters):
            return False
        async with self._one_probe:
            if not self._known_to_fit(tokens, characters):
                if (await send(_padded(request))).prompt_tokens < tokens + _PADDING_WORDS // 2:
                    return True
                self._whole_tokens = max(self._whole_tokens, tokens)
                self._whole_characters = max(self._whole_characters, characters)
        return False

    def _known_to_fit(self, tokens: int, characters: int) -> bool:
        return tokens <= self._whole_tokens and characters <= self._whole_characters


def _padded(request: Request) -> Request:
    messages = [dict(message) for message in request.body["messages"]]
    # Ollama drops the oldest messages first, but never a system message.
    first = next((each for each in messages if each["role"] != "system"), messages[0])
    first["content"] = "note " * _PADDING_WORDS + first["content"]
    body = {"model": request.body["model"], "messages": messages, "store": False}
    limit = {} if "max_completion_tokens" in request.body else {"max_tokens": 1}
    return replace(request, body={**request.body, **body, **limit})
