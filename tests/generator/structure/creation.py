"""Write the code that makes and uses the variables, as the mistake or as its repair.

The repairs are the generator's own. In a graph the initial value becomes a lambda. Under
tf.function the variables are made beforehand, as many as the mistaken program traces. Eager code
runs as it is.
"""

from generator.layout import call, statements, suite
from generator.structure.values import VALUES

BASE = "tf.constant([0.25, 0.75])"


def scope(kind, name):
    return 'with tf.device("/cpu:0"):' if kind == "device" else f'with tf.{kind}("{name}"):'


def settings_read(recipe):
    """The outer names that the code needs."""
    templates = "".join(VALUES[variable.value].expression for variable in recipe.variables)
    names = [name for name in ("scale", "base") if f"{{{name}}}" in templates]
    return names + ["flag"] * (recipe.control in ("if", "early return"))


def filled(template, index, variable, names):
    return template.format(dtype=variable.dtype, seed=index + 1, **{"h": "h", **names})


def maker_call(recipe, index, value, *, is_lambda=False):
    variable = recipe.variables[index]
    if variable.maker == "get_variable":
        function, arguments = "tf.get_variable", [f'"stored{index}"', f"initializer={value}"]
        # These two are checked against the default, float32.
        if variable.dtype != "float32" and (is_lambda or recipe.reuses):
            arguments.append(f"dtype=tf.{variable.dtype}")
    else:
        keyword = "initial_value=" if variable.maker == "Variable by keyword" else ""
        function, arguments = "tf.Variable", [keyword + value]
        arguments += [f'name="weight{index}"'] * variable.named
    arguments += ["trainable=False"] * (not variable.trainable)
    return call(function, arguments, recipe.layout)


def copies(recipe):
    """How often one call of the builder traces each creation."""
    return (1 + (recipe.control == "for")) * (1 + (recipe.repeat == "shared body"))


def made_beforehand(recipe, scale):
    """The repair under tf.function: lines for the module, or for `__init__`."""
    lines = []
    names = {"scale": scale, "base": BASE, "h": BASE}
    owner = "" if recipe.host == "function" else "self."
    for index, variable in enumerate(recipe.variables):
        if VALUES[variable.value].reads_the_loop:
            continue
        value = filled(VALUES[variable.value].expression, index, variable, names)
        if recipe.host == "layer":
            lines.append(
                f"first = [tf.convert_to_tensor({value}) for _ in range({copies(recipe)})]"
            )
            made = (
                f'[self.add_weight(shape=v.shape, dtype="{variable.dtype}", autocast=False, '
                f"initializer=lambda *_, **__: v, trainable={variable.trainable}) for v in first]"
            )
        else:
            made = f"[{maker_call(recipe, index, value)} for _ in range({copies(recipe)})]"
        lines += f"{owner}made{index} = {made}".split("\n")
        lines.append(f"{owner}turn{index} = itertools.cycle({owner}made{index})")
    return lines


def creation(recipe, index, names, *, correct, folded=False):
    """The statements that come first, and the expression that gives the variable."""
    variable = recipe.variables[index]
    value = VALUES[variable.value]
    whole = filled(value.expression, index, variable, names)
    steps = [] if folded else [filled(step, index, variable, names) for step in value.steps]
    if correct and recipe.mode != "eager":
        if value.reads_the_loop:
            return steps, whole
        if recipe.mode == "function":
            return steps, f"next({'' if recipe.host == 'function' else 'current.'}turn{index})"
        if value.is_body_tensor:
            # With control flow v2, even `ones_like` of the body's tensor fails in a lambda.
            apart = filled(value.expression, index, variable, {**names, "h": BASE})
            return steps, maker_call(recipe, index, f"lambda: {apart}", is_lambda=True)
    return steps, maker_call(recipe, index, value.result if steps else whole)


def as_float(code, variable):
    return code if variable.dtype == "float32" else f"tf.cast({code}, tf.float32)"


def expression(recipe, names, *, correct):
    """The next `h`, for a lambda."""
    terms = [
        as_float(creation(recipe, index, names, correct=correct, folded=True)[1], variable)
        for index, variable in enumerate(recipe.variables)
    ]
    return " + ".join(["h * 0.5", *terms])


def lines(recipe, names, result, *, correct):
    """Statements that update `h`. An early return gives `result`."""
    layout, simple = recipe.layout, []
    for index, variable in enumerate(recipe.variables):
        steps, made = creation(recipe, index, names, correct=correct)
        simple += steps
        if name := variable.target:
            simple.append(f"{name} = {made}")
            simple += {
                "": [],
                "rebound": [f"{name} = {name} * 2"],
                "written": [f"{name}.assign_add(tf.ones_like({name}))"],
                "kept": [f"kept.append({name})"],
            }[variable.afterwards]
        simple.append(f"h = h + {as_float(name or made, variable)}")
    code = statements(simple, layout)
    if recipe.inner_scope:
        code = suite(scope(recipe.inner_scope, "inner"), code, layout)
    if recipe.control == "if":
        code = suite(f"if {names['flag']}:", code, layout)
    elif recipe.control == "for":
        code = suite("for _ in range(2):", code, layout)
    elif recipe.control == "early return":
        code = [*suite(f"if not {names['flag']}:", [f"return {result}"], layout), *code]
    return code
