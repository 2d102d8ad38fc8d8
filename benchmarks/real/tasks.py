"""The prompt that is tuned and its tasks: the opening words of a shop's replies to its customers."""

from typing import Any

ROLE = "You answer messages from a shop's customers."
TONE = "Be polite."
OPENING = "Start with a greeting."
ORIGINAL = f"{ROLE}\n{TONE}\n{OPENING}\n"

# The shop's house style, which the original prompt does not state.
_GREETS = {"type": "regex", "value": r"^\W*Dear\b"}
_APOLOGY = r"(?i)sorry|apolog"
_CHECKS_BY_KIND = {
    "late": [{"type": "regex", "value": _APOLOGY}],
    "damaged": [{"type": "regex", "value": _APOLOGY}, {"type": "regex", "value": r"(?i)refund|replac"}],
    "praise": [{"type": "regex", "value": r"(?i)thank"}, {"type": "not_regex", "value": _APOLOGY}],
}

# Kind, split, the item that the reply must name, and the message.
_MESSAGES = (
    ("late", "train", "lamp", "My lamp is a week late."),
    ("late", "train", "boots", "Still no sign of the boots I ordered."),
    ("late", "train", "printer", "You promised my printer by Monday. Where is it?"),
    ("late", "val", "tent", "The tent never arrived."),
    ("late", "val", "sofa", "I have waited a month for my sofa."),
    ("late", "test", "helmet", "My helmet has not been delivered yet."),
    ("late", "test", "desk", "Why is my desk taking so long to arrive?"),
    ("late", "test", "scarf", "The scarf was due on Friday and did not come."),
    ("damaged", "train", "mug", "The mug arrived in pieces."),
    ("damaged", "train", "kettle", "My new kettle leaks."),
    ("damaged", "val", "jacket", "The jacket you sent has a torn sleeve."),
    ("damaged", "val", "mirror", "There is a crack across my new mirror."),
    ("damaged", "val", "radio", "The radio was dead out of the box."),
    ("damaged", "test", "chair", "My chair came with a broken leg."),
    ("damaged", "test", "blender", "The blender stopped working after one day."),
    ("damaged", "test", "rug", "The rug you delivered is stained."),
    ("praise", "train", "blanket", "I love my new blanket!"),
    ("praise", "train", "bike", "The bike rides beautifully."),
    ("praise", "train", "clock", "Your clock looks great in my kitchen."),
    ("praise", "val", "teapot", "What a lovely teapot you sent."),
    ("praise", "val", "backpack", "Best backpack I have ever bought."),
    ("praise", "val", "candle", "The candle came early and smells wonderful."),
    ("praise", "test", "guitar", "My son is delighted with his guitar."),
    ("praise", "test", "pillow", "I sleep so well on your pillow."),
)

TASKS: tuple[dict[str, Any], ...] = tuple(
    {
        "name": f"{kind}-{item}",
        "split": split,
        "prompt": message,
        "checks": [_GREETS, {"type": "regex", "value": f"(?i){item}"}, *_CHECKS_BY_KIND[kind]],
    }
    for kind, split, item, message in _MESSAGES
)
HELD_OUT = tuple(task for task in TASKS if task["split"] == "test")
