"""How firm a plan is when the demand is drawn again."""
