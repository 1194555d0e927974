from dataclasses import dataclass

import lowerdeck
from lowerdeck import ir


@dataclass(frozen=True)
class Tag(lowerdeck.Pass):
    """Tags the op that it runs on."""

    name = "tag"
    text: str = lowerdeck.option("tagged", "The tag.")
    sizes: tuple[int, ...] = ()

    def run(self, module):
        module.attributes["test.tag"] = ir.to_attribute([self.text, *self.sizes])
