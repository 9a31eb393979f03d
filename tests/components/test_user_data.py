import base64

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from components.user_data import render_user_data
from reconciler.model.pools import PoolSpec, groups_of
from tests.support.pulumi_nodes import labels_and_taints, user_data_parts


def encoded(**pool):
    (group,) = groups_of(PoolSpec(name="web", instance_types=("m6i.large",), max_size=1, **pool), ["us-east-1a"])
    text = render_user_data(group, name="demo", endpoint="https://api", certificate_authority="Y2E=", cidr="10.0.0.0/8")
    return base64.b64encode(text.encode())


@settings(max_examples=30)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\r")))
@example("--tidepool\nContent-Type: application/node.eks.aws\n\nspec: {}\n--tidepool--")
def test_a_script_arrives_whole_and_changes_no_other_part(body):
    script = f"#!/bin/sh\n{body}"
    assert user_data_parts(encoded(user_data=script)) == user_data_parts(encoded()) | {"text/x-shellscript": script}


@pytest.mark.parametrize(
    ("written", "content_type", "run"),
    [
        ("echo hi", "text/x-shellscript", "#!/bin/bash\necho hi"),
        ("\ufeff#!/bin/sh\r\necho hi\r\n", "text/x-shellscript", "#!/bin/sh\necho hi\n"),
        ("\n#cloud-config\npackages: [jq]", "text/cloud-config", "#cloud-config\npackages: [jq]"),
    ],
)
def test_user_data_is_read_as_people_save_it(written, content_type, run):
    assert user_data_parts(encoded(user_data=written))[content_type] == run


def test_labels_that_look_like_yaml_stay_text_and_no_shell_sees_them():
    user_data = encoded(labels={"a": "null", "b": "1e3", "c": ""})
    assert labels_and_taints(user_data)[0].items() >= {"a": "null", "b": "1e3", "c": ""}.items()
    assert list(user_data_parts(user_data)) == ["application/node.eks.aws"]
