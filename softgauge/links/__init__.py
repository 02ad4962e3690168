"""Links to a plant: its databases, its OPC UA servers and its folders of exports."""
