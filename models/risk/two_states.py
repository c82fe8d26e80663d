"""Example 14: a minimax rule that tosses a coin.

One x ~ Bernoulli(theta) is seen, and theta is 0.1 or 0.5. A wrong answer costs 2 when theta is 0.1,
and 1 when it is 0.5. Of the four rules only the perverse one, d4, is inadmissible. The minimax rule
follows x (d3) with probability 20/23 and otherwise answers 0.5 (d2). Its risk is 10/23, and the
least favourable prior puts 5/23 on theta = 0.1.
"""

import pandas as pd

import bayeschoice as bc

#: Each rule's answers to x = 0 and x = 1.
RULES = {"d1": (0.1, 0.1), "d2": (0.5, 0.5), "d3": (0.1, 0.5), "d4": (0.5, 0.1)}


def risk_table():
    states = pd.Index([0.1, 0.5], name="theta")
    likelihood = pd.DataFrame({0: 1 - states, 1: states}, states)
    loss = pd.DataFrame({0.1: [0, 1], 0.5: [2, 0]}, states)
    every_rule = bc.risk.tabulate(likelihood, loss)
    return pd.DataFrame({name: every_rule[answers] for name, answers in RULES.items()})


def main():
    table = risk_table()
    print(table, bc.risk.minimax(table), bc.risk.admissible(table), sep="\n\n")


if __name__ == "__main__":
    main()
