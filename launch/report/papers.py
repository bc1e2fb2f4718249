"""The papers' own figures."""

# Liu et al. 2021, Table 2: S1 at 32, 64 and 128 candidates, by NLU and policy.
MD3_S1 = {
    ("mrc", "rand"): (0.51, 0.40, 0.28),
    ("mrc", "fixed"): (0.67, 0.57, 0.49),
    ("mrc", "learned"): (0.79, 0.71, 0.52),
    ("own", "rand"): (0.56, 0.47, 0.38),
    ("own", "fixed"): (0.71, 0.65, 0.56),
    ("own", "learned"): (0.83, 0.74, 0.67),
    ("own", "no-uncertainty"): (0.65, 0.62, 0.55),
    ("own", "no-belief"): (0.47, 0.45, 0.36),
    ("human", "human"): (0.99, 0.98, 0.96),
}
MD3_HAN_S1 = 0.33  # Table 3, at 32


def md3_s1(row: dict) -> float | None:
    if row["user"] != "paper" or row["candidates"] not in (32, 64, 128):
        return None
    if row["ablation"] == "han":
        return (
            MD3_HAN_S1
            if (row["candidates"], row["nlu"], row["policy"]) == (32, "own", "learned")
            else None
        )
    figures = MD3_S1.get((row["nlu"].split(",")[0], row["ablation"] or row["policy"]))
    return figures[(32, 64, 128).index(row["candidates"])] if figures else None


# Hedayatnia et al. 2020, Tables 3 and 4: the "+knowledge flag" model with gold plans.
PDNRG_GOLD = {
    "test_freq": {"ppl": 12.66, "f1": 0.240, "rouge_l": 0.122, "bleu4": 0.025, "words": 17.3},
    "test_rare": {"ppl": 12.99, "f1": 0.242, "rouge_l": 0.118, "bleu4": 0.027, "words": 18.1},
}
PDNRG_REALISED = {"act_accuracy": 0.806, "knowledge_accuracy": 0.521}
PDNRG_PREDICTED_F1 = {"kd-da-p": 0.14, "simple": 0.14}  # Table 5


def pdnrg_scores(row: dict) -> dict[str, float]:
    if row["split"] not in PDNRG_GOLD:
        return {}
    if row["plan"] == "gold":
        return PDNRG_GOLD[row["split"]] | PDNRG_REALISED
    known = row["split"] == "test_freq" and row["plan"] in PDNRG_PREDICTED_F1
    return {"f1": PDNRG_PREDICTED_F1[row["plan"]]} if known else {}
