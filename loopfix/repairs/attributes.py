"""The end of `__init__` as a place to hoist to, where the result becomes an attribute."""

from __future__ import annotations

import keyword
import re
from collections.abc import Sequence
from functools import partial
from itertools import chain, count

import libcst as cst

from loopfix.core.findings import Edit
from loopfix.facts.context import Activation
from loopfix.facts.queries import settled
from loopfix.facts.values import Class, Function, Instance
from loopfix.repairs import destinations, layout
from loopfix.repairs.choice import NoFixError
from loopfix.repairs.dependencies import Destination
from loopfix.source import nodes
from loopfix.source.scopes import Scope
from loopfix.source.tree import Tree

_FIXED_FIELDS = re.compile(r"dataclass|NamedTuple|namedtuple|__slots__|attr\.s\b|attrs\.")
_OLD_SUPER = re.compile(r"\bsuper\(\w")
# The bases that take keywords alone, and that own no weights under names of their own.
PLAIN_KERAS = frozenset(["keras.Layer", "keras.layers.Layer", "keras.Model", "keras.models.Model"])
_HIDES_ARGUMENTS = "Keras cannot save the arguments that the new `__init__` takes as `*args`"
_INHERITED = frozenset(
    """weights variables name dtype input inputs output outputs losses updates metrics layers loss
    optimizer history trainable built call build path submodules name_scope compile fit predict
    evaluate save export summary state_size output_size states stateful dynamic autocast distribute
    input_spec input_shape output_shape input_dtype compute_dtype variable_dtype dtype_policy
    trainable_weights trainable_variables non_trainable_weights non_trainable_variables""".split()
)


def in_initializer(tree: Tree, method: cst.FunctionDef, calls: Sequence[Activation]) -> Destination:
    """At the end of `__init__`, which is written if need be. `calls` are those of the method."""
    return holder_of(tree, method, calls).destination()


def holder_of(tree: Tree, method: cst.FunctionDef, calls: Sequence[Activation]) -> HoldingClass:
    function, instance = calls[0].function, calls[0].receiver
    parameters = nodes.parameter_names(method)
    if not function or not function.owner or not isinstance(instance, Instance) or not parameters:
        raise NoFixError("it is made in a method that has no instance to hold it")
    for call in calls:
        for caller in call.chain():
            is_initializer = caller.function and caller.function.name == "__init__"
            if is_initializer and caller.receiver is call.receiver:
                raise NoFixError("`__init__` itself runs the function")
    return HoldingClass(tree, method, function.owner, instance)


class HoldingClass:
    """The class of a method, and one of its instances."""

    def __init__(self, tree: Tree, method: cst.FunctionDef, cls: Class, instance: Instance) -> None:
        self.tree = tree
        self.method = method
        self.cls = cls
        self.instance = instance
        self.owner = nodes.parameter_names(method)[0]
        self.node = cst.ensure_type(tree.scope(method), cst.ClassDef)
        self.initializer = method_of(self.node, "__init__")
        self.heirs = self._heirs()

    def _heirs(self) -> list[cst.ClassDef]:
        """The file's subclasses of the class, whether the trace met them or not."""
        classes = [cst.ensure_type(node, cst.ClassDef) for node in self.tree.every(cst.ClassDef)]
        family = [self.node]
        for base in family:
            family += [
                each
                for each in classes
                if each not in family and any(base.name.value in nodes.words(b) for b in each.bases)
            ]
        return family[1:]

    def destination(self) -> Destination:
        tree, cls = self.tree, self.cls
        if tree.search(_FIXED_FIELDS, self.node):
            raise NoFixError(f"`{cls.name}` has fixed fields, and takes no new attribute")
        if not isinstance(self.method.body, cst.IndentedBlock):
            raise NoFixError("its method is written on one line")
        first = nodes.statements((self.initializer or self.method).body)[0]
        return Destination(
            # The class stands for the scope of a method that does not exist yet.
            self.initializer or self.node,
            layout.indent_of(tree, first),
            partial(self._append, self.initializer) if self.initializer else self._write,
            "in `__init__`",
            left=self.method,
            owner=self.owner,
            attribute=self._attribute,
            require=self.require,
            changes=_HIDES_ARGUMENTS if self._hides_arguments() else "",
        )

    def _append(self, initializer: cst.FunctionDef, lines: str) -> list[Edit]:
        body = initializer.body
        has_same_self = nodes.parameter_names(initializer)[:1] == [self.owner]
        if not has_same_self or not isinstance(body, cst.IndentedBlock):
            raise NoFixError("`__init__` is written in a form that cannot be added to")
        statements = nodes.statements(body)
        if len(statements) == 1 and isinstance(statements[0], cst.Pass):
            return [self.tree.replace(statements[0], lines.strip())]
        return layout.insert_after(self.tree, statements[-1], lines)

    def _write(self, lines: str) -> list[Edit]:
        tree, owner = self.tree, self.owner
        outer = layout.indent_of(tree, self.method)
        inner = layout.indent_of(tree, nodes.statements(self.method.body)[0])
        header = f"{outer}def __init__({owner}):\n"
        # In an heir, other bases may follow a class that has none of its own.
        if self.heirs or len(self.instance.cls.lineage()) > 1 + self._has_only_object():
            passed = "**kwargs" if self._takes_keywords_only() else "*args, **kwargs"
            is_old = tree.source.is_python2 or _OLD_SUPER.search(tree.bare)
            parent = f"super({self.cls.name}, {owner})" if is_old else "super()"
            header = (
                f"{outer}def __init__({owner}, {passed}):\n{inner}{parent}.__init__({passed})\n"
            )
        first = next(m for m in nodes.statements(self.node.body) if isinstance(m, cst.FunctionDef))
        return [tree.insert(layout.head(tree, first), text) for text in (header, lines, "\n")]

    def _has_only_object(self) -> bool:
        return [nodes.dotted(base.value) for base in self.node.bases] == ["object"]

    def _takes_keywords_only(self) -> bool:
        cls, made = self.cls, self.instance.site.node
        has_positional = isinstance(made, cst.Call) and any(not each.keyword for each in made.args)
        is_direct = len(cls.bases) == 1 and not isinstance(cls.bases[0], Class)
        is_plain = is_direct and PLAIN_KERAS.issuperset(cls.foreign_bases() or ["object"])
        return is_plain and not has_positional and not self.heirs

    def _hides_arguments(self) -> bool:
        """Without a `get_config`, Keras reads a layer's arguments off the names in `__init__`."""
        bases = self.cls.foreign_bases()
        if self.initializer or not bases or not PLAIN_KERAS.issuperset(bases):
            return False
        classes = [each for each in self.cls.lineage() if isinstance(each, Class)]
        if any("get_config" in each.slots for each in classes):
            return False
        inherited = next(
            (settled(c.slots["__init__"]) for c in classes if "__init__" in c.slots), None
        )
        return isinstance(inherited, Function) and len(inherited.signature.positional) > 1

    def _attribute(self, wish: str, avoided: set[str]) -> str:
        """An attribute name that no class of the family uses."""
        taken = avoided | {str(key) for key in self.instance.slots}
        for each in self.instance.cls.lineage():
            taken |= {str(key) for key in each.slots} if isinstance(each, Class) else set()
        for node in (self.node, *self.heirs):
            taken.update(re.findall(rf"(?:\b{self.owner}\.|\bdef +)(\w+)", self.tree.code(node)))
        for target in self.tree.attributes_set:
            if not nodes.dotted(target).startswith(f"{self.owner}."):
                taken.add(target.attr.value)
        bases = set(self.instance.cls.foreign_bases())
        taken |= _INHERITED if bases else set()
        prefixed = f"{self.method.name.value.strip('_')}_{wish.lstrip('_')}"
        # Any other base may have weights of its own, such as the `bias` of a `Dense`.
        is_known = PLAIN_KERAS.issuperset(bases - {"tf.Module"})
        wishes = [wish, prefixed] if is_known and not keyword.iskeyword(wish) else [prefixed]
        options = chain(wishes, (f"{prefixed}_{number}" for number in count(2)))
        return next(option for option in options if option not in taken)

    def require(self, name: cst.Name, home: Scope, ready_in: Sequence[str] = ("__init__",)) -> None:
        tree, access = self.tree, self.tree.parents[name]
        if name.value != self.owner:
            ready_by = destinations.used_from(tree, self.node, home)
            destinations.require_bound(tree, name.value, home, ready_by)
        elif isinstance(access, cst.Attribute) and self._is_set_later(access.attr.value, ready_in):
            raise NoFixError(
                f"`{nodes.dotted(access)}` is not ready at the end of `{ready_in[-1]}`"
            )

    def _is_set_later(self, attribute: str, ready_in: Sequence[str]) -> bool:
        """Whether another method of the class sets it."""
        tree, early = self.tree, [method_of(self.node, each) for each in ready_in]
        return any(
            nodes.dotted(target) == f"{self.owner}.{attribute}"
            and tree.is_within(target, self.node)
            and tree.scope(target) not in early
            for target in tree.attributes_set
        )


def method_of(node: cst.ClassDef, name: str) -> cst.FunctionDef | None:
    methods = [each for each in nodes.statements(node.body) if isinstance(each, cst.FunctionDef)]
    return next((each for each in reversed(methods) if each.name.value == name), None)
