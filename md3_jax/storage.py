"""An agent's model folder."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from dialogue_core import model_folder
from dialogue_core.files import read_json, write_json
from md3_jax.agent import Agent
from md3_jax.catalogue import Document, Facts, Parts
from md3_jax.grounded.agent import GroundedAgent
from md3_jax.paper.agent import PaperAgent
from md3_jax.schema import Schema
from md3_jax.settings import Columns

KIND = "md3"
_CATALOGUE = "catalogue.json"
_AGENTS: dict[str, type[Agent]] = {agent.name: agent for agent in (PaperAgent, GroundedAgent)}


def save_agent(
    folder: model_folder.Folder, agent: Agent, parts: Parts, **more_files: Callable[[Path], None]
) -> None:
    settings, files = agent.stored()
    settings |= {
        "agent": agent.name,
        "schema": dataclasses.asdict(agent.schema),
        "threshold": agent.threshold,
        "policy_saw_test": agent.policy_saw_test,
    }
    catalogue = {name: list(map(vars, part)) for name, part in parts._asdict().items()}
    files[_CATALOGUE] = lambda path: write_json(path, catalogue, indent=None)
    model_folder.write(folder, KIND, settings, agent.params, files | more_files)


def load_agent(model: model_folder.Folder) -> tuple[Agent, Parts]:
    """The agent, and the catalogue that it was made for."""
    folder, settings, params = model_folder.read(model, KIND)
    columns = Columns(**_with_tuples(settings["schema"].pop("columns")))
    agent = _AGENTS[settings["agent"]].restore(
        folder,
        settings,
        schema=Schema(**_with_tuples(settings["schema"]), columns=columns),
        params=jax.device_put(params),
        threshold=settings["threshold"],
        policy_saw_test=settings["policy_saw_test"],
    )
    catalogue = read_json(folder / _CATALOGUE)
    return agent, Parts(*(list(map(_document, catalogue[name])) for name in Parts._fields))


def _document(record: dict[str, Any]) -> Document:
    kb: Facts = _with_tuples(record["kb"])
    return Document(record["name"], record["text"], kb, _with_tuples(record["kb_full"]))


def _with_tuples(record: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(v) if isinstance(v, list) else v for name, v in record.items()}
