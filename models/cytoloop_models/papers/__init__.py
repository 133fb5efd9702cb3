"""The networks of He et al. (2017) and Zhong et al. (2016), and their pre-training."""
