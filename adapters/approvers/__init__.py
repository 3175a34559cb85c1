"""Who answers when the policy asks."""
