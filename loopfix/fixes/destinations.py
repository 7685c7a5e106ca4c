"""The places that code can be hoisted to."""

from __future__ import annotations

import re
from functools import partial

import libcst as cst

from loopfix.analysis.context import Activation
from loopfix.analysis.models import layers
from loopfix.analysis.values import Class, Decorated, Function, Instance, Symbol, Unknown, settled
from loopfix.fixes import layout
from loopfix.fixes.move import Destination, value_of
from loopfix.fixes.tree import NoFixError, Scope, Tree
from loopfix.model import Edit
from loopfix.source import nodes
from loopfix.source.outline import WORD

# Calls that must come before the first variable, or that change what it starts as.
_SET_UP = re.compile(
    r"\b(?:\w*set_seed|set_random_seed|seed|set_memory_growth|set_visible_devices|set_floatx"
    r"|set_global_policy|set_\w+_device_configuration|(?:en|dis)able_(?:eager_execution|v2_behavior)"
    r"|set_\w+_parallelism_threads|reset_default_graph|clear_session|\w+Strategy)\("
)
_KERAS_ATTRIBUTES = frozenset(
    """weights variables name dtype input output losses updates metrics layers loss optimizer
    history trainable built call build path submodules name_scope""".split()
)


def before_statement(
    tree: Tree, anchor: cst.CSTNode, left: cst.CSTNode | None, end: int = 0
) -> Destination:
    """Just above the statement that runs the code; above its def if only defs lie between."""
    is_compound = isinstance(anchor, cst.BaseCompoundStatement)
    passed = (tree.start(anchor), max(end, tree.span(anchor)[1] if is_compound else 0))
    siblings = nodes.statements(layout.block_of(tree, anchor))
    if left in siblings and anchor in siblings and isinstance(left, cst.FunctionDef):
        between = siblings[siblings.index(left) : siblings.index(anchor)]
        defined = {each.name.value for each in between[1:] if isinstance(each, cst.FunctionDef)}
        if between and len(defined) == len(between) - 1 and not defined & nodes.words(left):
            anchor = left
    place = partial(layout.insert_before, tree, anchor)
    return Destination(tree.scope(anchor), layout.indent_of(tree, anchor), place, passed, left)


def _leads_to(tree: Tree, scope: Scope, names: set[str]) -> set[str]:
    """The names, and those of the scope's definitions that mention them, directly or not."""
    names = set(names)
    pending = [
        n for n in nodes.walk(scope, nested=False) if isinstance(n, cst.FunctionDef | cst.ClassDef)
    ]
    while found := [each for each in pending if names & set(WORD.findall(tree.code(each)))]:
        names |= {each.name.value for each in found}
        pending = [each for each in pending if each not in found]
    return names


def first_use(tree: Tree, definition: cst.CSTNode) -> cst.CSTNode | None:
    """The first later statement of the block that may run a definition."""
    if not isinstance(definition, cst.FunctionDef | cst.ClassDef):
        return definition
    siblings = nodes.statements(layout.block_of(tree, definition))
    names = _leads_to(tree, tree.scope(definition), {definition.name.value})
    for statement in siblings[siblings.index(definition) + 1 :]:
        is_definition = isinstance(statement, cst.FunctionDef | cst.ClassDef)
        if not is_definition and names & set(WORD.findall(tree.code(statement))):
            return statement
    return None


def beside_definition(
    tree: Tree, left: cst.CSTNode, anchor: cst.CSTNode, activation: Activation, risks: list[str]
) -> Destination:
    """In the scope that defines a function, above `anchor`: its def, or its first use."""
    scope = tree.scope(left)
    passed = (tree.start(anchor), tree.span(scope)[1])
    if set_up := _set_up_after(tree, scope, anchor):
        risks.append(f"it would be made before `{set_up})` has run")

    def accepts(name: cst.Name, home: cst.CSTNode) -> None:
        if home is scope:  # a name of an outer scope is read during the same call either way
            _check_bound_by(tree, name.value, home, passed[0], set())
        value = value_of(activation, name.value)
        is_foreign = isinstance(value, Symbol) and not value.name.startswith(
            ("tf", "keras", "np", "math", "builtins")
        )
        if isinstance(tree.parents[name], cst.Attribute) and (
            is_foreign or isinstance(value, Unknown | Instance)
        ):
            risks.append(
                f"`{nodes.dotted(tree.parents[name])}` would be read earlier than it is now"
            )

    place = partial(layout.insert_before, tree, anchor)
    # Nothing of the scope's own moves: a name bound too late is refused by `accepts`.
    destination = Destination(scope, layout.indent_of(tree, anchor), place, passed, left)
    destination.accepts, destination.moves_own = accepts, False
    return destination


def _set_up_after(tree: Tree, scope: Scope, anchor: cst.CSTNode) -> str:
    start, end = tree.span(scope)
    for call in _SET_UP.finditer(tree.bare, start, end):
        in_function = scope is tree.module and layout.indent_at(tree, call.start())
        if call.start() > tree.start(anchor) or in_function:
            return call[0]
    return ""


def _check_bound_by(tree: Tree, name: str, home: cst.CSTNode, offset: int, seen: set[str]) -> None:
    """A name, and what the function of that name reads, must have its last value by an offset."""
    if name in seen or not isinstance(home, Scope):
        return
    seen.add(name)
    for binding in tree.bindings(home, name):
        if binding is not home and tree.span(binding)[0] >= offset:
            raise NoFixError(f"it reads `{name}`, which is bound later")
        definition = tree.parents.get(binding)
        if isinstance(definition, cst.FunctionDef | cst.ClassDef) and binding is not home:
            for inner in nodes.names_used(definition):
                if tree.resolve(inner) is home:
                    _check_bound_by(tree, inner.value, home, offset, seen)


def in_initializer(
    tree: Tree, method: cst.FunctionDef, activation: Activation, risks: list[str]
) -> Destination:
    """At the end of `__init__`, which is written if the class has none."""
    node = cst.ensure_type(tree.scope(method), cst.ClassDef)
    instance, parameters = activation.receiver, nodes.parameter_names(method)
    cls = activation.function.owner if activation.function else None
    if not cls or not isinstance(instance, Instance) or not parameters:
        raise NoFixError("it is made in a static method, which has no instance to hold it")
    code = tree.code(node)
    if re.search(r"dataclass|NamedTuple|namedtuple|__slots__|attr\.s|attrs\.", code):
        raise NoFixError(f"`{cls.name}` does not take new attributes in an `__init__` of its own")
    if "?" in cls.foreign_bases() or any(
        not b.startswith(("tf.", "keras.")) for b in cls.foreign_bases()
    ):
        risks.append(f"a base of `{cls.name}` is not known, and may not track it")
    if not isinstance(node.body, cst.IndentedBlock) or not isinstance(
        method.body, cst.IndentedBlock
    ):
        raise NoFixError("its class is written on one line")
    members = nodes.statements(node.body)
    existing = [m for m in members if isinstance(m, cst.FunctionDef) and m.name.value == "__init__"]
    owner = parameters[0]
    if existing:
        destination = _existing_initializer(tree, existing[-1], owner, activation)
    else:
        destination = _new_initializer(tree, node, method, cls, owner)
    initializer = existing[-1] if existing else None
    if instance.cls is not cls and not _calls_up(tree, instance.cls, cls):
        raise NoFixError(f"`{instance.cls.name}` does not call `{cls.name}.__init__`")
    user = first_use(tree, node)

    def accepts(name: cst.Name, home: cst.CSTNode) -> None:
        if name.value == owner:
            _check_attribute(tree, tree.parents[name], node, initializer, instance, cls)
            return
        if initializer and tree.bindings(initializer, name.value):
            raise NoFixError(f"`{name.value}` means something else in `__init__`")
        _check_bound_by(tree, name.value, home, tree.start(user) if user else len(tree.bare), set())

    known = {
        str(key) for each in instance.cls.lineage() if isinstance(each, Class) for key in each.slots
    }
    destination.taken = frozenset(
        {*re.findall(rf"\b{owner}\.(\w+)", tree.bare if instance.cls is not cls else code), *known}
        | {str(key) for key in instance.slots}
        | (_KERAS_ATTRIBUTES if cls.foreign_bases() else set())
    )
    destination.owner, destination.left, destination.accepts = owner, method, accepts
    return destination


def _calls_up(tree: Tree, heir: Class, base: Class) -> bool:
    """Whether constructing a subclass runs the base's `__init__`."""
    lineage = heir.lineage()
    for cls in lineage[: lineage.index(base)] if base in lineage else []:
        if isinstance(cls, Class) and "__init__" in cls.slots:
            method = settled(cls.slots["__init__"])
            if not isinstance(method, Function) or "__init__" not in nodes.words(method.node.body):
                return False
    return True


def _check_attribute(
    tree: Tree,
    access: cst.CSTNode,
    node: cst.ClassDef,
    initializer: cst.FunctionDef | None,
    instance: Instance,
    cls: Class,
) -> None:
    """`self.x` must have, at the end of `__init__`, the value that it has when it is read."""
    if not isinstance(access, cst.Attribute):
        raise NoFixError("it needs the finished instance")
    name = access.attr.value
    writes = [
        write
        for dotted, found in tree.changes.items()
        if dotted.endswith(f".{name}")
        for write in found
        # Another class's own attribute of that name is no concern, unless that class is an heir.
        if tree.is_within(write, node) or instance.cls is not cls or not dotted.startswith("self.")
    ]
    late = any(not initializer or not tree.is_within(write, initializer) for write in writes)
    members = [c.slots[name] for c in cls.lineage() if isinstance(c, Class) and name in c.slots]
    is_code = any(isinstance(settled(member), Function | Decorated) for member in members)
    if late or is_code or not (writes or members or name in instance.slots or name == "dtype"):
        raise NoFixError(f"`{nodes.dotted(access)}` may not be ready at the end of `__init__`")


def _existing_initializer(
    tree: Tree, initializer: cst.FunctionDef, owner: str, activation: Activation
) -> Destination:
    body = nodes.statements(initializer.body)
    if nodes.parameter_names(initializer)[:1] != [owner] or not isinstance(
        initializer.body, cst.IndentedBlock
    ):
        raise NoFixError("`__init__` is written in a form that cannot be added to")
    if any(isinstance(each, cst.Return) for each in nodes.walk(initializer.body, nested=False)):
        raise NoFixError("`__init__` may return early")
    if any(
        call.function and call.function.name == "__init__" and call.receiver is activation.receiver
        for call in activation.chain()
    ):
        raise NoFixError("`__init__` itself runs the function")
    indent = layout.indent_of(tree, body[0])
    if len(body) == 1 and isinstance(body[0], cst.Pass):
        place = lambda lines: tree.replace(body[0], lines.strip())  # noqa: E731
        return Destination(initializer, indent, place, (0, 0))
    return Destination(initializer, indent, partial(layout.insert_after, tree, body[-1]), (0, 0))


def _new_initializer(
    tree: Tree, node: cst.ClassDef, method: cst.FunctionDef, cls: Class, owner: str
) -> Destination:
    first = next(m for m in nodes.statements(node.body) if isinstance(m, cst.FunctionDef))
    outer = layout.indent_of(tree, method)
    inner = layout.indent_of(tree, nodes.statements(method.body)[0])
    inherits = len(cls.lineage()) > 1 and (
        cls.foreign_bases() or any(isinstance(b, Class) for b in cls.bases)
    )
    only_keywords = layers.is_keras(cls) and not any(isinstance(base, Class) for base in cls.bases)
    passed_on = "**kwargs" if only_keywords else "*args, **kwargs"
    old_style = tree.source.is_python2 or re.search(r"\bsuper\(\w", tree.bare)
    parent = f"super({cls.name}, {owner})" if old_style else "super()"
    header = f"{outer}def __init__({owner}):\n"
    if inherits:
        header = (
            f"{outer}def __init__({owner}, {passed_on}):\n{inner}{parent}.__init__({passed_on})\n"
        )

    def place(lines: str) -> Edit:
        offset = layout.head(tree, first)
        return tree.edit(offset, offset, header + lines + "\n")

    # The class stands for the scope of the method that does not exist yet.
    return Destination(node, inner, place, (0, 0))
