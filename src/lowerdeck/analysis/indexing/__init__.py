"""The index analysis: divisibility, range and distance of integers and addresses.

`forms` and `arithmetic` are the mathematics, with no IR in them. `values` and `views` read ops,
`accesses` and `ordering` answer questions about loads and stores, and `report` explains them.
"""
