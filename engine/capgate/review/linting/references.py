"""Foreign keys that an agent chooses and nothing checks. A database accepts any row's key, another tenant's too."""

from collections.abc import Iterator, Mapping

from capgate.compiler.project import Project
from capgate.expr.tree import Tree, nodes
from capgate.review.linting.steps import PlacedStep, placed_steps
from capgate.review.starting.naming import snake_case
from capgate.snapshot.model import Capability, ObjectModel
from capgate.text import ticked

ForeignKeys = Mapping[tuple[str, str], str]
"""For an object and its field, the object that it refers to, or the table if that has none."""


def check_references(project: Project, declared: ForeignKeys) -> None:
    """`declared` is what a database says. Without it, `customer_id` is taken to refer to an object `customer`."""
    by_field_name = {name: model.name for model in project.objects.values() for name in _likely_field_names(model)}
    for placed in placed_steps(project):
        model = placed.model
        for field, value in _chosen_by_the_agent(placed):
            target = declared.get((model.name, field))
            if target is None and model.key != (field,):
                target = by_field_name.get(snake_case(field))
            if target is None or field in model.policy_fields.difference(model.key) or _has_parent(model, field):
                continue
            if not _is_checked(placed.capability, value):
                message = (
                    f"{ticked(field)} refers to {ticked(target)}, and nothing checks the value that the agent sends"
                )
                remedy = "look it up in `let`" if target in project.objects else "give that table an Object, look it up"
                help_line = f"it could name a missing row or another tenant's; {remedy} and `require` that it is found"
                project.report.warning("unchecked-reference", placed.place_of(field), message, help_line)


def _likely_field_names(model: ObjectModel) -> set[str]:
    if len(model.key) != 1:
        return set()
    noun = snake_case(model.name.partition("/")[2])
    singular = f"{noun[:-3]}y" if noun.endswith("ies") else noun.removesuffix("s")
    return {f"{noun}_id", f"{singular}_id"}


def _has_parent(model: ObjectModel, field: str) -> bool:
    return any(policy.through and field in policy.through.match for policy in model.row_policies)


def _chosen_by_the_agent(placed: PlacedStep) -> Iterator[tuple[str, Tree]]:
    for field in placed.step.copy:
        yield field, ["field", ["var", "args"], field]
    for field, expression in placed.step.compute.items():
        tree = expression.tree
        while tree[0] == "as":
            tree = tree[1]
        if tree[:2] == ["field", ["var", "args"]]:
            yield field, tree


def _is_checked(capability: Capability, argument: Tree) -> bool:
    """Whether it is looked up, or a rule holds it to a known value."""
    names = [argument]
    for let in capability.let:
        if let.value and any(node in names for node in nodes(let.value.tree)):
            names.append(["var", let.name])
        if any(node in names for each in let.where.values() for node in nodes(each.tree)):
            return True
    return any(
        node[:2] in (["call", "=="], ["call", "in"]) and ["const", None] not in node and any(map(names.count, node[2:]))
        for rule in (*capability.require, *capability.policies)
        for node in nodes(rule.that.tree)
    )
