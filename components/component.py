"""What every component shares."""

from typing import Any

import pulumi

from reconciler.model.tags import OWN_PREFIX

STACK_TAG = OWN_PREFIX + "stack"  # On a cluster and on each group: the stack that declares it.


class Component(pulumi.ComponentResource):
    def __init__(self, kind: str, name: str, opts: pulumi.ResourceOptions | None) -> None:
        super().__init__(f"tidepool:index:{kind}", name, None, opts)
        self.prefix = name  # Of its children's names.
        self.lookup = pulumi.InvokeOptions(parent=self)  # So that a lookup uses the component's providers.

    def child(self, **options: Any) -> pulumi.ResourceOptions:
        return pulumi.ResourceOptions(parent=self, **options)
