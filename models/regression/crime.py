"""Which of 15 covariates explain the crime rates of 47 US states?

With all but the indicator So on the log scale and g = 47, the best of the 32,768 models has
probability 0.0247, so predictions should average over them. Inequality has probability 0.997.
"""

import numpy as np

import bayeschoice as bc


def logged_crime():
    data = bc.datasets.load("uscrime")
    return np.log(data.drop(columns="So")).assign(So=data["So"])


def full_model():
    return bc.linear_regression(logged_crime(), "y ~ .")


def main():
    print(bc.select_variables(logged_crime(), "y ~ ."))


if __name__ == "__main__":
    main()
