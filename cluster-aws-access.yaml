# Who may reach the cluster of cluster-aws.yaml, and what its head may do. It costs nothing to keep.
# Deploy it once, with your own public address, and again whenever that address changes:
#
#   aws cloudformation deploy --region us-west-2 --stack-name recsweep-aws \
#     --template-file cluster-aws-access.yaml --capabilities CAPABILITY_NAMED_IAM \
#     --parameter-overrides SshFrom=YOUR_ADDRESS/32
#   aws cloudformation describe-stacks --region us-west-2 --stack-name recsweep-aws \
#     --query 'Stacks[0].Outputs'
#
# This template has never been deployed on AWS. See docs/cluster.md.
AWSTemplateFormatVersion: "2010-09-09"
Description: The security group and the head's role of a recsweep cluster

Parameters:
  SshFrom:
    Type: String
    Description: The addresses that may open SSH connections, such as 203.0.113.7/32
    AllowedPattern: '(\d{1,3}\.){3}\d{1,3}/(1[6-9]|2\d|3[0-2])'
    ConstraintDescription: must be an IPv4 range from /16 to /32
  ClusterName:
    Type: String
    Default: recsweep-aws

Resources:
  # In the region's default VPC. For another, add its VpcId here: Ray follows the group.
  Group:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: SSH from one range, and all traffic between the nodes
      SecurityGroupIngress:
        - {IpProtocol: tcp, FromPort: 22, ToPort: 22, CidrIp: {Ref: SshFrom}}
  BetweenNodes:
    Type: AWS::EC2::SecurityGroupIngress
    Properties:
      GroupId: {Fn::GetAtt: [Group, GroupId]}
      SourceSecurityGroupId: {Fn::GetAtt: [Group, GroupId]}
      IpProtocol: "-1"

  # It can't pass a role, so the workers have no rights at all.
  HeadRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: ec2.amazonaws.com}}
      Policies:
        - PolicyName: autoscaler
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: ListInstances
                Effect: Allow
                Action: ["ec2:DescribeInstances"]
                Resource: "*"
              - Sid: LaunchWorkersOfThisCluster
                Effect: Allow
                Action: ["ec2:RunInstances"]
                Resource: {Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:*:instance/*"}
                Condition:
                  StringEquals: {"aws:RequestTag/ray-cluster-name": {Ref: ClusterName}}
              - Sid: UseWhatALaunchNeeds
                Effect: Allow
                Action: ["ec2:RunInstances"]
                Resource:
                  - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:*:security-group/${Group.GroupId}"
                  - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}::image/*"
                  - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:*:key-pair/*"
                  - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:*:network-interface/*"
                  - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:*:spot-instances-request/*"
                  - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:*:subnet/*"
                  - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:*:volume/*"
              - Sid: TagAtLaunch
                Effect: Allow
                Action: ["ec2:CreateTags"]
                Resource: {Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:*:instance/*"}
                Condition:
                  StringEquals: {"ec2:CreateAction": RunInstances}
              - Sid: TagAndEndInstancesOfThisCluster
                Effect: Allow
                Action: ["ec2:CreateTags", "ec2:TerminateInstances"]
                Resource: {Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:*:instance/*"}
                Condition:
                  StringEquals: {"aws:ResourceTag/ray-cluster-name": {Ref: ClusterName}}
              - Sid: MakeTheRoleThatAnAccountsFirstSpotRequestNeeds
                Effect: Allow
                Action: ["iam:CreateServiceLinkedRole"]
                Resource: "*"
                Condition:
                  StringEquals: {"iam:AWSServiceName": spot.amazonaws.com}
  HeadProfile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      InstanceProfileName: {Fn::Sub: "${ClusterName}-head"}
      Roles: [{Ref: HeadRole}]

Outputs:
  SecurityGroupId:
    Description: Put this in place of SECURITY_GROUP_ID in cluster-aws.yaml
    Value: {Fn::GetAtt: [Group, GroupId]}
