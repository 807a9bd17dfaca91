"""A request as the model server got it, with views that are the same for every API."""

import json
from dataclasses import dataclass, field
from functools import cached_property


@dataclass
class Received:
    api: str
    path: str
    headers: dict  # names in lower case
    body: bytes = field(repr=False)
    connection: int  # connections are numbered from 1

    @cached_property
    def json(self):
        return json.loads(self.body.decode())

    @property
    def history(self):
        return self.json["input" if self.api == "openai" else "messages"]

    @property
    def system(self):
        if self.api == "chat":
            return "\n".join(text for item in self._by_role("system") for text in _texts(item["content"]))
        return "\n".join(_texts(self.json.get("system") or self.json.get("instructions") or []))

    @property
    def tool_names(self):
        return [tool.get("function", tool)["name"] for tool in self.json.get("tools", [])]

    @property
    def user_texts(self):
        """One for each user message that has text."""
        return ["\n".join(texts) for item in self._by_role("user") if (texts := _texts(item["content"]))]

    @property
    def results(self):
        return ["\n".join(_texts(content)) for content in self._result_contents()]

    @property
    def images(self):
        """The base64 data of each image, in user messages and results alike."""
        return list(_images(self.history))

    def _by_role(self, role):
        return [item for item in self.history if item.get("role") == role]

    def _result_contents(self):
        if self.api == "chat":
            return [item["content"] for item in self._by_role("tool")]
        if self.api == "openai":
            return [item["output"] for item in self.history if item.get("type") == "function_call_output"]
        content = [block for item in self._by_role("user") for block in blocks(item["content"])]
        return [block.get("content", "") for block in content if block["type"] == "tool_result"]


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _texts(content):
    return [block["text"] for block in blocks(content) if block["type"] in ("text", "input_text")]


def _images(content):
    for block in content if isinstance(content, list) else ():
        if block.get("type") == "image":
            yield block["source"]["data"]
        elif block.get("type") == "input_image":
            yield block["image_url"].partition(",")[2]
        elif block.get("type") == "image_url":
            yield block["image_url"]["url"].partition(",")[2]
        else:
            yield from _images(block.get("content") or block.get("output"))
