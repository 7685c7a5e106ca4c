"""Write a recipe out as a program that prints its results and its variables."""

from generator.layout import as_file, block, call, define
from generator.modes import FUNCTION_REPORT, GRAPH_REPORT, IMPORTS
from generator.structure import creation

BASES = {"class": "", "module": "(tf.Module)", "layer": "(tf.keras.layers.Layer)"}
REAL = {"scale": "0.5", "base": creation.BASE, "flag": "True"}
# What a second model gets, where it can have settings of its own.
SECOND = {**REAL, "scale": "0.125", "flag": "False"}
STALE = {**REAL, "scale": "9.0"}


def program(recipe, *, correct):
    return as_file(Writer(recipe, correct).module(), recipe.layout)


class Writer:
    def __init__(self, recipe, correct):
        self.recipe = recipe
        self.layout = recipe.layout
        self.correct = correct
        self.premade = correct and recipe.mode == "function"
        self.settings = creation.settings_read(recipe)
        self.late = recipe.late and "scale" in self.settings
        spelling = {"global": str.upper, "attribute": "self.{}".format}.get(recipe.settings, str)
        self.names = {name: spelling(name) for name in self.settings}
        self.own_names = {name: name for name in self.settings}
        self.functions = []
        self.methods = []

    def bindings(self, place):
        values = STALE if self.late else REAL
        bound = self.names.items() if self.recipe.settings == place else ()
        return [f"{spelled} = {values[name]}" for name, spelled in bound]

    def late_binding(self, place, value=REAL["scale"]):
        wanted = self.late and self.recipe.settings == place
        return [f"{self.names['scale']} = {value}"] if wanted else []

    def work(self, names, result):
        """The statements that make the variables."""
        if self.recipe.nesting != "holds a cond":
            return creation.lines(self.recipe, names, result, correct=self.correct)
        made = creation.lines(self.recipe, names, "h", correct=self.correct)
        return [
            *define("branch(h=h)", [*made, "return h"], self.layout),
            "h = tf.cond(tf.reduce_sum(h) < 1e6, branch, lambda: h)",
        ]

    def helper_call(self, names):
        parameters = ["h", *self.settings]
        lines = [*self.work(self.own_names, "h"), "return h"]
        arguments = ", ".join(["h", *names.values()])
        if self.recipe.helper == "method":
            self.methods += define(f"adjust(self, {', '.join(parameters)})", lines, self.layout)
            return f"self.adjust({arguments})"
        self.functions += define(f"adjust({', '.join(parameters)})", lines, self.layout)
        return f"adjust({arguments})"

    def body_lines(self, names, result):
        if self.recipe.helper:
            return [f"h = {self.helper_call(names)} * 0.5"]
        return ["h = h * 0.5", *self.work(names, result)]

    def body(self):
        """The lines that define the body inside the builder, and what is passed to the loop."""
        form = self.recipe.body
        if self.recipe.loop.startswith("while_loop"):
            parameters, result = "t, h", "(t + 1, {})" if form == "lambda" else "t + 1, {}"
        elif self.recipe.loop == "map_fn":
            parameters, result = "h", "{}"
        else:
            parameters, result = "h, row", "{} + row"
        if form == "lambda":
            if self.recipe.helper:
                value = self.helper_call(self.names)
            else:
                value = creation.expression(self.recipe, self.names, correct=self.correct)
            return [], f"lambda {parameters}: {result.format(value)}"

        result = result.format("h")
        names = self.own_names if form == "partial" else self.names
        lines = [*self.body_lines(names, result), f"return {result}"]
        if form == "nested def":
            return define(f"step({parameters})", lines, self.layout), "step"
        if form == "method":
            self.methods += define(f"step(self, {parameters})", lines, self.layout)
            return [], "self.step"
        if form == "module def":
            self.functions += define(f"step({parameters})", lines, self.layout)
            return [], "step"
        self.functions += define(f"step({', '.join([parameters, *names])})", lines, self.layout)
        bound = "".join(f", {name}={spelled}" for name, spelled in self.names.items())
        return [], f"functools.partial(step{bound})"

    def loop_call(self, body):
        loop, rows = self.recipe.loop, "tf.stack([x, x + 1, x])"
        if loop == "while_loop":
            code = call("tf.while_loop", ["lambda t, _: t < 3", body, "[0, x]"], self.layout)
            return f"{code}[1]"
        if loop == "while_loop by keyword":
            arguments = ["loop_vars=(0, x)", f"body={body}", "cond=lambda t, _: t < 3"]
            return f"{call('tf.while_loop', arguments, self.layout)}[1]"
        code = call(f"tf.{loop}", [body, rows] + ["x"] * (loop != "map_fn"), self.layout)
        return f"{code}[-1]" if loop in ("map_fn", "scan") else code

    def loop(self):
        """Statements that replace `x` with the loop's result."""
        recipe = self.recipe
        if recipe.body == "inline":
            definition, lines = [], self.body_lines(self.names, "")
            if recipe.loop == "for":
                lines = block("for t in tf.range(3):", lines)
            else:
                lines = ["t = tf.constant(0)", *block("while t < 3:", [*lines, "t += 1"])]
            lines = ["h = x", *lines, "x = h"]
            if recipe.nesting == "in a loop":
                lines = block("for j in tf.range(2):", lines)
        else:
            definition, body = self.body()
            if recipe.repeat == "shared body" and body not in ("step", "self.step"):
                definition, body = f"shared = {body}".split("\n"), "shared"
            lines = f"x = {self.loop_call(body)}".split("\n")
            lines *= 1 + (recipe.repeat == "shared body")
            if recipe.nesting == "in a loop":
                lines = define("outer(j, x)", [*lines, "return j + 1, x"], self.layout)
                lines.append("x = tf.while_loop(lambda j, _: j < 2, outer, [0, x])[1]")
            elif recipe.nesting == "in a cond":
                lines = define("taken(x=x)", [*lines, "return x"], self.layout)
                lines.append("x = tf.cond(tf.reduce_sum(x) > 0, taken, lambda: x)")
        if recipe.outer_scope:
            lines = block(creation.scope(recipe.outer_scope, "outer"), lines)
        if recipe.reuses:
            lines = block('with tf.variable_scope("model", reuse=tf.AUTO_REUSE):', lines)
        # A partial takes its values when it is made.
        late = self.late_binding("local")
        return (
            [*late, *definition, *lines] if recipe.body == "partial" else definition + late + lines
        )

    def builder_lines(self):
        clash = self.recipe.clash
        before = {"local": ["bias = 3.0"], "temporary": ["start = width = 3.0"]}.get(clash, [])
        result = {
            "local": "x + bias",
            "temporary": "x + start * width",
            "builtin": "x + max(1.0, 2.0)",
            "attribute": "x + self.bias",
            "global": "x" if self.recipe.body == "inline" else "x + bias",
        }.get(clash, "x")
        if self.premade and self.recipe.host != "function":
            # Bodies and helpers outside the class have no `self` to find their variables by.
            before = [*before, "current.__dict__.update(vars(self))"]
        after = self.late_binding("local", "7.0")
        return [*self.bindings("local"), *before, *self.loop(), *after, f"return {result}"]

    def function_host(self):
        """The builder's definition, and the calls to it."""
        recipe = self.recipe
        passed = self.settings if recipe.settings == "parameter" else []
        lines = define(f"build({', '.join(['x', *passed])})", self.builder_lines(), self.layout)
        # Other arguments would trace a tf.function anew, and then no one repair is evident.
        second = REAL if recipe.mode == "function" else SECOND
        uses = [REAL, second] if recipe.repeat == "built twice" else [REAL]
        arguments = [", ".join(["x", *(values[name] for name in passed)]) for values in uses]
        if recipe.mode != "function":
            return lines, [f"build({each})" for each in arguments], ""
        made = creation.made_beforehand(recipe, REAL["scale"]) if self.premade else []
        variables = f"build.get_concrete_function({arguments[0]}).variables"
        return [*made, "@tf.function", *lines], [f"build({a})" for a in arguments], variables

    def class_host(self):
        recipe = self.recipe
        passed = self.settings if recipe.settings == "attribute" else []
        setup = ["super().__init__()", *(f"self.{name} = {name}" for name in passed)]
        setup += ["self.bias = 3.0"] * (recipe.clash == "attribute")
        if self.premade:
            scale = "scale" if "scale" in passed and not self.late else REAL["scale"]
            setup += creation.made_beforehand(recipe, scale)
        entry = "call" if recipe.host == "layer" else "__call__"
        # Keras 3 does not run AutoGraph on `call`.
        decorated = recipe.host == "module" or recipe.body == "inline"
        builder = define(f"{entry}(self, x)", self.builder_lines(), self.layout)
        members = define(f"__init__({', '.join(['self', *passed])})", setup, self.layout)
        members += [*self.methods, *["@tf.function"] * decorated, *builder]
        lines = block(f"class Model{BASES[recipe.host]}:", members)

        # A flag that is off would leave the variables made in `__init__` unused.
        second = {**SECOND, "flag": "True"} if recipe.mode == "function" else SECOND
        models = (
            {"first": REAL, "second": second} if recipe.repeat == "built twice" else {"first": REAL}
        )
        for model, values in models.items():
            late = self.late and "scale" in passed
            lines.append(
                f"{model} = Model({', '.join((STALE if late else values)[n] for n in passed)})"
            )
            lines += [f"{model}.scale = {REAL['scale']}"] * late
        calls = [f"{model}(x)" for model in models]
        if recipe.host == "layer" and not decorated:
            lines += [f"run_{model} = tf.function(lambda x: {model}(x))" for model in models]
            calls = [f"run_{each}" for each in calls]
        return lines, calls, f"[{', '.join(f'*{model}.variables' for model in models)}]"

    def report(self, calls, variables):
        total = " + ".join(calls)
        show = f"print(({total}).numpy().astype(float).round(3).tolist())"
        if self.recipe.in_graph:
            return [f"out = {total}", *GRAPH_REPORT.split("\n")]
        if self.recipe.mode == "function":
            return [show, f"variables = {variables}", *FUNCTION_REPORT.split("\n"), show]
        return [show, show, "print(len({id(v) for v in kept}))"]

    def module(self):
        recipe = self.recipe
        host, calls, variables = (
            self.function_host() if recipe.host == "function" else self.class_host()
        )
        lines = [*self.bindings("global"), *["kept = []"] * (recipe.mode == "eager")]
        lines += ["bias = 3.0"] * (recipe.clash == "global")
        if self.premade and recipe.host != "function":
            lines.append("current = types.SimpleNamespace()")
        lines += ["", *self.functions, *host, *self.late_binding("global")]
        lines += ["x = tf.constant([1.0, 2.0])", *self.report(calls, variables)]
        lines += ["print(bias)"] * (recipe.clash == "global")

        # Only what is used is imported, so a fix cannot count on any of these.
        text = "\n".join(lines)
        imports = [f"import {m}" for m in ("functools", "itertools", "types") if f"{m}." in text]
        imports += ["import numpy as np"] * ("np." in text)
        return [*imports, *IMPORTS[recipe.mode], "", *lines]
