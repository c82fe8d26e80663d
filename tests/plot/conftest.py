import matplotlib as mpl
import matplotlib.pyplot as plt
import pytest


@pytest.fixture(autouse=True)
def every_figure_renders_and_no_setting_changes():
    plt.get_backend()  # choosing one is itself a setting
    before = mpl.rcParams.copy()
    yield
    for number in plt.get_fignums():
        plt.figure(number).draw_without_rendering()
    plt.close("all")
    assert mpl.rcParams == before
