"""Read a user's names for our labels."""

from collections.abc import Collection, Mapping

from wenliu.schemas.errors import WenliuError

_USUAL = {
    "negative": "差评 差評 负面 負面 负向 消极 贬义 不满意 投诉 差 负 neg bad",
    "positive": "好评 好評 正面 正向 积极 褒义 满意 表扬 好 正 pos good",
    "no_opinion": "中评 中評 中性 中立 无 无情感 neutral neu none",
    "not_a_question": "非问题 非问句 陈述 无 none",
    "product": "商品 产品 质量",
    "price": "价格",
    "delivery": "物流 配送 快递",
    "packaging": "包装",
    "service": "服务 客服",
    "returns": "售后 退换货",
    "order": "订单",
    "payment": "支付",
    "invoice": "发票",
    "account": "账户 账号",
}
# Other numbers, such as 0/1/2 or stars, are used in more than one way.
_SCALES = (
    {"0": "negative", "1": "positive"},
    {"-1": "negative", "0": "no_opinion", "1": "positive"},
)


def match_labels(
    theirs: Collection[str], ours: Collection[str], given: Mapping[str, str]
) -> dict[str, str]:
    """Our label for each of theirs: as `given`, itself in any case, or by a usual name or scale.

    A label with no match stays as it is, and its rows count as wrong.
    """
    listed = f"one of the model's: {', '.join(sorted(ours))}"
    if unknown := set(given.values()) - set(ours):
        raise WenliuError(f"--map-label: {min(unknown)!r} is not {listed}.")
    names = {name: label for label in ours for name in _USUAL.get(label, "").split()}
    scale = next((each for each in _SCALES if set(theirs) <= set(each)), {})
    names |= {number: label for number, label in scale.items() if label in ours}
    names |= {label.casefold(): label for label in ours} | dict(given)
    matched = {label: names.get(label.casefold(), label) for label in theirs}
    if matched and set(matched.values()).isdisjoint(ours):
        raise WenliuError(f"No label is {listed}. Say which is which with --map-label YOURS=OURS.")
    return matched
