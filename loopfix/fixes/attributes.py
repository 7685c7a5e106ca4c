"""The end of `__init__` as a place to hoist to, where the result becomes an attribute."""

from __future__ import annotations

import keyword
import re
from collections.abc import Sequence
from functools import partial
from itertools import chain, count

import libcst as cst

from loopfix.analysis.context import Activation
from loopfix.analysis.values import Class, Decorated, Function, Instance, settled
from loopfix.core.findings import Edit
from loopfix.fixes import changes, destinations, layout
from loopfix.fixes.choice import NoFixError
from loopfix.fixes.dependencies import Destination
from loopfix.fixes.tree import Scope, Tree
from loopfix.source import nodes

_FIXED_FIELDS = re.compile(r"dataclass|NamedTuple|namedtuple|__slots__|attr\.s\b|attrs\.")
_OLD_SUPER = re.compile(r"\bsuper\(\w")
# The bases that take keywords alone, and that own no weights under names of their own.
_PLAIN_KERAS = frozenset(["keras.Layer", "keras.layers.Layer", "keras.Model", "keras.models.Model"])
_INHERITED = frozenset(
    """weights variables name dtype input inputs output outputs losses updates metrics layers loss
    optimizer history trainable built call build path submodules name_scope compile fit predict
    evaluate save export summary state_size output_size states stateful dynamic autocast distribute
    input_spec input_shape output_shape input_dtype compute_dtype variable_dtype dtype_policy
    trainable_weights trainable_variables non_trainable_weights non_trainable_variables""".split()
)


def in_initializer(tree: Tree, method: cst.FunctionDef, calls: Sequence[Activation]) -> Destination:
    """At the end of `__init__`, which is written if need be. `calls` are those of the method."""
    function, instance = calls[0].function, calls[0].receiver
    parameters = nodes.parameter_names(method)
    if not function or not function.owner or not isinstance(instance, Instance) or not parameters:
        raise NoFixError("it is made in a method that has no instance to hold it")
    holder = _Holder(tree, method, function.owner, instance)
    for call in calls:
        holder.check_construction(call)
    return holder.destination()


class _Holder:
    """The class of a method, and one of its instances."""

    def __init__(self, tree: Tree, method: cst.FunctionDef, cls: Class, instance: Instance) -> None:
        self.tree = tree
        self.method = method
        self.cls = cls
        self.instance = instance
        self.owner = nodes.parameter_names(method)[0]
        self.node = cst.ensure_type(tree.scope(method), cst.ClassDef)
        self.initializer = _initializer_of(self.node)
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

    def check_construction(self, call: Activation) -> None:
        """Every instance must run `__init__` to its end before it runs the method."""
        for caller in call.chain():
            is_initializer = caller.function and caller.function.name == "__init__"
            if is_initializer and caller.receiver is call.receiver:
                raise NoFixError("`__init__` itself runs the function")
        own = [(heir.name.value, _initializer_of(heir)) for heir in self.heirs]
        lineage = call.receiver.cls.lineage() if isinstance(call.receiver, Instance) else []
        for heir in lineage[: lineage.index(self.cls)] if self.cls in lineage else []:
            if isinstance(heir, Class) and "__init__" in heir.slots:
                method = settled(heir.slots["__init__"])
                if isinstance(method, Function) and isinstance(method.node, cst.FunctionDef):
                    own.append((heir.name, method.node))
            elif not isinstance(heir, Class):
                raise NoFixError(f"another base may not call `{self.cls.name}.__init__`")
        for name, initializer in own:
            if initializer and "__init__" not in nodes.words(initializer.body):
                raise NoFixError(f"`{name}` does not call `{self.cls.name}.__init__`")

    def destination(self) -> Destination:
        tree, cls = self.tree, self.cls
        if tree.search(_FIXED_FIELDS, self.node):
            raise NoFixError(f"`{cls.name}` has fixed fields, and takes no new attribute")
        if not isinstance(self.method.body, cst.IndentedBlock):
            raise NoFixError("its method is written on one line")
        risks = []
        if any(not base.startswith(("tf.", "keras.")) for base in cls.foreign_bases()):
            risks.append(f"a base of `{cls.name}` is not known, and may not track it")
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
            vet=self._vet,
            risks=risks,
        )

    def _append(self, initializer: cst.FunctionDef, lines: str) -> list[Edit]:
        body = initializer.body
        has_same_self = nodes.parameter_names(initializer)[:1] == [self.owner]
        if not has_same_self or not isinstance(body, cst.IndentedBlock):
            raise NoFixError("`__init__` is written in a form that cannot be added to")
        if any(isinstance(each, cst.Return) for each in nodes.walk(body, nested=False)):
            raise NoFixError("`__init__` may return early")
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
        is_plain = is_direct and _PLAIN_KERAS.issuperset(cls.foreign_bases() or ["object"])
        return is_plain and not has_positional and not self.heirs

    def _attribute(self, wish: str, avoided: set[str]) -> str:
        """An attribute name that no class of the family uses."""
        taken = avoided | {str(key) for key in self.instance.slots}
        for each in self.instance.cls.lineage():
            taken |= {str(key) for key in each.slots} if isinstance(each, Class) else set()
        for node in (self.node, *self.heirs):
            taken.update(re.findall(rf"(?:\b{self.owner}\.|\bdef +)(\w+)", self.tree.code(node)))
        for dotted in changes.changes_in(self.tree):
            if "." in dotted and not dotted.startswith(f"{self.owner}."):
                taken.add(dotted.rpartition(".")[2])
        bases = set(self.instance.cls.foreign_bases())
        taken |= _INHERITED if bases else set()
        prefixed = f"{self.method.name.value.strip('_')}_{wish.lstrip('_')}"
        # Any other base may have weights of its own, such as the `bias` of a `Dense`.
        is_known = _PLAIN_KERAS.issuperset(bases - {"tf.Module"})
        wishes = [wish, prefixed] if is_known and not keyword.iskeyword(wish) else [prefixed]
        options = chain(wishes, (f"{prefixed}_{number}" for number in count(2)))
        return next(option for option in options if option not in taken)

    def _vet(self, name: cst.Name, home: Scope) -> list[str]:
        tree = self.tree
        if name.value == self.owner:
            self._check_attribute(tree.parents[name])
        elif self.initializer and tree.bindings(self.initializer, name.value):
            raise NoFixError(f"`{name.value}` means something else in `__init__`")
        else:
            ready_by = destinations.used_from(tree, self.node, home)
            destinations.check_bound_by(tree, name.value, home, ready_by)
        *_, read = changes.accesses(tree, name)
        if name.value != self.owner or read is not tree.parents[name]:
            outer = tree.scope(self.node)
            later = (destinations.used_from(tree, self.node, outer), tree.end(outer))
            if changed := changes.first_changed(tree, name, [later]):
                raise NoFixError(f"it reads `{changed}`, which may change after `__init__`")
        return []

    def _check_attribute(self, access: cst.CSTNode) -> None:
        """`self.x` must have, at the end of `__init__`, the value that it has when it is read."""
        tree = self.tree
        if not isinstance(access, cst.Attribute):
            raise NoFixError("it needs the finished instance")
        name = access.attr.value
        writes = [
            write
            for write in changes.attribute_writes(tree, name)
            if not nodes.dotted(write).startswith("self.") or self._may_be_family(write)
        ]
        is_late = not all(self._is_in_initializers(write) for write in writes)
        lineage = self.instance.cls.lineage()
        members = [c.slots[name] for c in lineage if isinstance(c, Class) and name in c.slots]
        is_code = any(isinstance(settled(member), Function | Decorated) for member in members)
        exists = writes or members or name in self.instance.slots or name == "dtype"
        if is_late or is_code or not exists:
            raise NoFixError(f"`{nodes.dotted(access)}` may not be ready at the end of `__init__`")

    def _class_of(self, node: cst.CSTNode) -> cst.ClassDef | None:
        return next((s for s in self.tree.scopes(node) if isinstance(s, cst.ClassDef)), None)

    def _may_be_family(self, write: cst.CSTNode) -> bool:
        """Another class's own attribute of the same name is no concern."""
        node = self._class_of(write)
        names = {each.name for each in self.instance.cls.lineage() if isinstance(each, Class)}
        return not node or node in self.heirs or node.name.value in names

    def _is_in_initializers(self, write: cst.CSTNode) -> bool:
        """Whether it is in the `__init__` of the class or of a base; an heir's runs on after."""
        node = self._class_of(write)
        earlier = {each.name for each in self.cls.lineage() if isinstance(each, Class)}
        if not node or node.name.value not in earlier:
            return False
        return self.tree.scope(write) is _initializer_of(node)


def _initializer_of(node: cst.ClassDef) -> cst.FunctionDef | None:
    methods = [each for each in nodes.statements(node.body) if isinstance(each, cst.FunctionDef)]
    return next((each for each in reversed(methods) if each.name.value == "__init__"), None)
