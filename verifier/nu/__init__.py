"""Private. The ν forms: their two bounds (`bounds`), and what their reports add to the usual one (`report`).

The scores, the ladder of arithmetics and the verdict are those of the C forms.
"""
