import time
from functools import partial
from itertools import count, islice

import pytest

from hybridmt_ray.errors import UserError
from hybridmt_ray.pipelines.tasks import ray_map


def test_results_keep_their_order_whichever_task_ends_first(ray_cluster):
    def add(shared, number, pause):
        time.sleep(pause)
        return shared + number

    assert list(ray_map(partial(add, 10), range(9), [0.3] + [0] * 8)) == list(range(10, 19))


def test_an_endless_input_is_read_only_a_little_ahead(ray_cluster):
    assert list(islice(ray_map(str, count()), 3)) == ["0", "1", "2"]


def test_a_users_mistake_arrives_without_rays_wrapping(ray_cluster):
    def refuse(_):
        raise UserError("Row 3 is empty.")

    with pytest.raises(UserError, match=r"^Row 3 is empty\.$"):
        list(ray_map(refuse, [0]))
