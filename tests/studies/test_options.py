import numpy as np
import pytest

import cattree as ct

DESIGN = ct.Design(ct.Bank(b=np.linspace(-1.5, 1.5, 8), D=1), stop=ct.Stop(max_items=3))


@pytest.mark.parametrize("select", [ct.MaxInfo(), ct.MaxInfo(randomesque=2)], ids=["best", "random"])
@pytest.mark.parametrize("items", [None, ["1"]])
def test_a_trace_goes_on_with_the_next_start_item(select, items):
    design = DESIGN.replace(start=ct.Start(items=["1", "8"]), select=select)
    assert ct.trace(design, [1], items).next_item == "8"


def test_numpy_scalars_are_numbers():
    assert ct.analyze(DESIGN, np.array(0.5), max_hours=np.int64(1)).theta.tolist() == [0.5]
    assert '"target": 0.75' in ct.calibrate(DESIGN, np.float32(0.75), replications=200).to_json()


@pytest.mark.parametrize(
    ("study", "options", "message"),
    [
        (ct.calibrate, {"max_exposure": 0.8, "replications": 0}, "replications = 0"),
        (ct.simulate, {"seed": 10**400}, "seed"),
        (ct.trace, {"responses": [1], "times": ["soon"]}, "times"),
    ],
)
def test_bad_options_are_named(study, options, message):
    with pytest.raises(ct.InputError, match=message):
        study(DESIGN, **options)
